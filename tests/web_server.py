"""Running `slu serve`'s application in this process, on a loopback socket."""

import json
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from threading import Thread
from typing import NamedTuple

from websockets.sync.client import connect

from slu.serving.log.recorder import Recorder
from slu.serving.log.store import UtteranceLog
from slu.serving.web.app import create_app
from slu.serving.web.grammar_handle import GrammarHandle
from slu.serving.web.server import bind_socket, create_server

TOKEN, ALLOWED_HOST, TIMEOUT_SECONDS = "test-token", "slu.test", 60


class Reply(NamedTuple):
    status: int
    body: object  # decoded if it is JSON
    headers: object


class Client(NamedTuple):
    port: int
    handle: GrammarHandle | None = None
    log: UtteranceLog | None = None

    def send_request(self, method, path, body=None, headers=None):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_SECONDS)) as connection:
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers or {})
            response = connection.getresponse()
            content = response.read()
        is_json = content and response.headers["content-type"] == "application/json"
        return Reply(response.status, json.loads(content) if is_json else content, response.headers)

    def open_stream(self, query="", **options):
        return connect(f"ws://127.0.0.1:{self.port}/stream?{query}", proxy=None, **options)


@contextmanager
def serve_model(model, log_directory):
    handle = GrammarHandle(model, "models:/test/1")
    with Recorder(UtteranceLog(log_directory)) as recorder, bind_socket("127.0.0.1", 0) as server_socket:
        handle.on_utterance = recorder.record_utterance
        server = create_server(create_app(handle, None, recorder, [ALLOWED_HOST], TOKEN))
        client = Client(server_socket.getsockname()[1], handle, recorder.log)
        thread = Thread(target=server.run, args=([server_socket],))
        thread.start()
        try:
            client.send_request("GET", "/model")
            yield client
        finally:
            server.should_exit = True
            thread.join()
