// Requests to the server. Another machine needs the token that the link has in its fragment.

const token = new URLSearchParams(location.hash.slice(1)).get("token") ?? sessionStorage.getItem("token");
if (token) {
  sessionStorage.setItem("token", token);
  history.replaceState(null, "", location.pathname);
}

export async function sendRequest(path, { method = "GET", query = {}, body } = {}) {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, {
    method,
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    body: body && JSON.stringify(body),
  }).catch(() => {
    throw new Error("The server does not respond. Is slu serve still running?");
  });
  if (!response.ok) {
    const { detail } = await response.json().catch(() => ({ detail: `status ${response.status}` }));
    throw new Error(`The server refused the request: ${detail}.`);
  }
  return response;
}

export async function fetchJson(path, query) {
  return (await sendRequest(path, { query })).json();
}

export function saveLabel(utterance, label) {
  return sendRequest(`log/utterances/${utterance.id}/label`, { method: "PUT", body: label });
}
