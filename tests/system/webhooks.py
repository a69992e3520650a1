"""A server that receives webhooks."""

import contextlib
import http.server
import json
import threading

SECRET = "T0ps3cret"


class Receiver(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append((self.path, body))
        self.server.may_answer.wait()
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def receive_webhooks():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.posts, server.status, server.may_answer = [], 200, threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/{SECRET}?key={SECRET}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.may_answer.set()
        server.shutdown()
