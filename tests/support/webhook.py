"""A webhook's receiver on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@contextmanager
def webhook_receiver(tls=None):
    """It answers 500 while `refusals` remain, and keeps the bodies that it accepts."""
    receiver = SimpleNamespace(alerts=[], refusals=0)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            refusing, receiver.refusals = receiver.refusals > 0, max(0, receiver.refusals - 1)
            if not refusing:
                receiver.alerts.append(body)
            self.send_response(500 if refusing else 204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        receiver.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/hooks/s3cret"
        try:
            yield receiver
        finally:
            server.shutdown()
