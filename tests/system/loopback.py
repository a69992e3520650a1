"""HTTP on loopback: servers of a test's own, and plain requests."""

import contextlib
import http.server
import subprocess
import threading
import urllib.error
import urllib.request

NO_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class QuietHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # or each small answer would take 40 ms

    def answer(self, status, content=b"", **headers):
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *words):
        pass


@contextlib.contextmanager
def serving(handler):
    """Gives its URL."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def fetch(url, method="GET", body=None, token=None, headers=None, opener=NO_PROXY):
    """The status, headers and content of the answer, also of a refusal."""
    request = urllib.request.Request(url, body, headers or {}, method=method)
    if token:
        request.add_header("Authorization", f"Bearer {token}")
    try:
        response = opener.open(request, timeout=100)
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        return response.status, response.headers, response.read()


def make_certificate(directory):
    """Gives a self-signed certificate for 127.0.0.1, and its key."""
    certificate, key = directory / "certificate.pem", directory / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    more = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*request.split(), *more], check=True, capture_output=True)
    return certificate, key
