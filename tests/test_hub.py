"""Downloads from a mock of the Hugging Face Hub on loopback."""

import hashlib
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from slu.storage.hub import REVISIONS
from tests.helpers import run_process

VOICE_REPOSITORY = "rhasspy/piper-voices"
DOWNLOAD_SCRIPT = f"""
import sys
from slu.storage.hub import HubFile, download_files
from slu.serving.console import run_program
sys.exit(run_program(lambda: print(download_files([HubFile("{VOICE_REPOSITORY}", sys.argv[1])])[0].read_text())))
"""


class HubHandler(BaseHTTPRequestHandler):
    """A file's content is its commit. Those named `new...` postdate the pinned revision, and `dropped` is truncated.

    A name that is a number gets that status for the pinned revision, without the Hub's headers, as from a mirror.
    """

    def do_HEAD(self):
        revision, name = self.path.split("/")[-2:]
        self.commit = self.server.main_commit if revision == "main" else revision
        is_missing = name.startswith("new") and revision != "main"
        if name.isdecimal() and revision != "main":
            self.send_error(int(name))
            return
        self.send_response(404 if is_missing else 200)
        etag = hashlib.sha1((name + self.commit).encode()).hexdigest()
        headers = {"X-Error-Code": "EntryNotFound"} if is_missing else {"ETag": f'"{etag}"', "Content-Length": 40}
        for header, value in (headers | {"X-Repo-Commit": self.commit}).items():
            self.send_header(header, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"" if self.path.endswith("dropped") else self.commit.encode())

    def do_CONNECT(self):
        self.send_error(407)


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.main_commit, server.address = "a" * 40, f"127.0.0.1:{server.server_port}"
        defaults = {"HF_HOME": tmp_path, "HF_ENDPOINT": f"http://{server.address}", "NO_PROXY": "127.0.0.1"}

        def download_file(name, **variables):
            return run_process(sys.executable, "-c", DOWNLOAD_SCRIPT, name, **defaults | variables)

        server.download_file = download_file
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_downloads_are_pinned_and_usable_offline_after_main_moves(hub):
    commits = {"old": REVISIONS[VOICE_REPOSITORY], "new": "a" * 40, "newer": "b" * 40}
    for name, commit in commits.items():
        hub.main_commit = "b" * 40 if name == "newer" else hub.main_commit
        assert hub.download_file(name).stdout.strip() == commit
    assert {name: hub.download_file(name, HF_HUB_OFFLINE=1).stdout.strip() for name in commits} == commits


@pytest.mark.parametrize("status_code", ["403", "404"])
def test_download_uses_main_if_mirror_lacks_pinned_revision(hub, status_code):
    assert hub.download_file(status_code).stdout.strip() == hub.main_commit


@pytest.mark.parametrize("failure", ["dropped", "proxy"])
def test_failed_download_is_reported_without_traceback(hub, failure):
    proxy_variables = {"HF_ENDPOINT": f"https://{hub.address}", "NO_PROXY": "", "no_proxy": ""}
    proxy_variables |= dict.fromkeys(["HTTPS_PROXY", "https_proxy"], f"http://{hub.address}")
    process = hub.download_file(failure, **proxy_variables if failure == "proxy" else {})
    assert (process.returncode, "Traceback" in process.stderr) == (2, False)
    assert f"hf download {VOICE_REPOSITORY} {failure}" in process.stderr
