"""The part of Home Assistant's WebSocket API that `--home-assistant` uses, on loopback."""

import json
import socket
from contextlib import suppress
from threading import Thread

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

TOKEN = "test-token-4f9c1b7e"
ADMIN_COMMANDS = ("homeassistant/expose_entity/list", "conversation/sentences/list")


class MockHomeAssistant:
    """Its port is reserved from the start, and refuses connections until `start`."""

    def __init__(self):
        self.states, self.entries, self.exposed_ids = {}, {}, set()
        self.devices, self.areas, self.floors, self.triggers = [], [], [], []
        self.token, self.is_admin, self.core_state = TOKEN, True, "RUNNING"
        self.received_tokens, self.command_types = [], []
        self.process_request = self.intercept_command = None
        self._subscriptions, self._server = [], None
        self._reserved_socket = self._bind_socket(0)
        self._port = self._reserved_socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"

    @staticmethod
    def _bind_socket(port):
        bound_socket = socket.socket()
        bound_socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        bound_socket.bind(("127.0.0.1", port))
        return bound_socket

    def start(self):
        listener = self._bind_socket(self._port)
        listener.listen()
        self._server = serve(self._handle_connection, sock=listener, process_request=self.process_request)
        Thread(target=self._server.serve_forever, daemon=True).start()

    def stop(self):
        if self._server:
            self._server.shutdown()
        self._server, self._subscriptions = None, []

    def close(self):
        self.stop()
        self._reserved_socket.close()

    def set_entity(self, entity_id, name, is_exposed=True, is_registered=True, attributes=(), **entry_fields):
        self.states[entity_id] = {"entity_id": entity_id, "attributes": {"friendly_name": name, **dict(attributes)}}
        (self.exposed_ids.add if is_exposed else self.exposed_ids.discard)(entity_id)
        if is_registered:
            entry = {"name": None, "original_name": name, "aliases": [None], "device_id": None, "next_name_part": None}
            self.entries[entity_id] = (
                entry | {"options": {"conversation": {"should_expose": is_exposed}}} | entry_fields
            )

    def fire_event(self, event_type):
        for websocket, message in self._subscriptions:
            if message["event_type"] == event_type:
                websocket.send(json.dumps({"id": message["id"], "type": "event", "event": {"event_type": event_type}}))

    def _handle_connection(self, websocket):
        with suppress(ConnectionClosed):
            websocket.send(json.dumps({"type": "auth_required"}))
            self.received_tokens.append(token := json.loads(websocket.recv())["access_token"])
            websocket.send(json.dumps({"type": "auth_ok" if token == self.token else "auth_invalid", "message": token}))
            for message in map(json.loads, websocket if token == self.token else ()):
                self.command_types.append(message["type"])
                if self.intercept_command:
                    self.intercept_command(websocket, message)
                if not self.is_admin and (
                    message["type"] in ADMIN_COMMANDS or "automation_reloaded" in message.values()
                ):
                    response = {"success": False, "error": {"code": "unauthorized"}}
                else:
                    response = {"success": True, "result": self._run_command(websocket, message)}
                websocket.send(json.dumps({"id": message["id"], "type": "result", **response}))

    def _run_command(self, websocket, message):
        return {
            "subscribe_events": lambda: self._subscriptions.append((websocket, message)),
            "get_config": lambda: {"state": self.core_state},
            "get_states": lambda: list(self.states.values()),
            "homeassistant/expose_entity/list": lambda: {
                "exposed_entities": {entity_id: {"conversation": True} for entity_id in list(self.exposed_ids)}
            },
            "config/entity_registry/get_entries": lambda: {key: self.entries.get(key) for key in message["entity_ids"]},
            "config/device_registry/list": lambda: self.devices,
            "config/area_registry/list": lambda: self.areas,
            "config/floor_registry/list": lambda: self.floors,
            "conversation/sentences/list": lambda: {"trigger_sentences": self.triggers},
        }[message["type"]]()
