"""A real S3 server on loopback, and a proxy that spoils some of what passes through it."""

import contextlib
import http.client
import re
import shutil
import socket
import subprocess
import uuid

from loopback import QuietHandler, serving
from product import skip_without, wait_until

KEY_ID, SECRET = "tester", "the/secret+of:tests"


class Minio:
    def __init__(self, directory):
        self.program = shutil.which("minio")
        if not self.program:
            skip_without("MinIO", "put `minio` on PATH, or micromamba, and use tests/run")
        self.directory = directory
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.start()

    def start(self):
        settings = {"ROOT_USER": KEY_ID, "ROOT_PASSWORD": SECRET, "UPDATE": "off", "BROWSER": "off"}
        command = ["setpriv", "--pdeathsig", "KILL", self.program, "server", "--quiet"]
        self.process = subprocess.Popen(
            [*command, "--address", f"127.0.0.1:{self.port}", self.directory / "data"],
            env={"HOME": self.directory} | {f"MINIO_{k}": v for k, v in settings.items()},
            executable=shutil.which("setpriv"),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        wait_until(lambda: self.curl("GET", "").returncode == 0, "MinIO")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def curl(self, method, path, body=None):
        command = ["curl", "-sf", "--noproxy", "*", "-X", method, f"{self.url}/{path}"]
        command += ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{KEY_ID}:{SECRET}"]
        command += ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
        command += ["--data-binary", "@-"] if body is not None else []
        return subprocess.run(command, input=body, capture_output=True)

    def send(self, method, path, body=None):
        done = self.curl(method, path, body)
        assert done.returncode == 0, done
        return done.stdout

    def create_bucket(self):
        name = f"bucket-{uuid.uuid4().hex[:8]}"
        self.send("PUT", name, b"")
        return name

    def keys(self, bucket):
        return re.findall("<Key>(.*?)</Key>", self.send("GET", f"{bucket}?list-type=2").decode())

    def open_uploads(self, bucket):
        return re.findall("<UploadId>(.+?)<", self.send("GET", f"{bucket}?uploads=").decode())

    def env(self, url=None):
        """All that is read, so that nothing of the caller's own account is inherited."""
        return {
            "AWS_ENDPOINT_URL_S3": url or self.url,
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET + "\n",
            "AWS_REGION": "us-east-1",
            "AWS_SESSION_TOKEN": "",
            "AWS_CA_BUNDLE": "",
        }


def meddling_proxy(port, meddle):
    """Gives its URL. `meddle(method, path, status, body)` gives the answer; None hangs up."""

    class Handler(QuietHandler):
        def relay(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as server:
                server.request(self.command, self.path, sent, dict(self.headers))
                response = server.getresponse()
                answer = meddle(self.command, self.path, response.status, response.read())
            if not answer:
                self.close_connection = True
                return
            status, body = answer
            length = response.headers["Content-Length"] if self.command == "HEAD" else len(body)
            self.send_response(status)
            self.send_header("Content-Length", length or 0)
            for name in {"ETag", "Content-Range"}:
                if name in response.headers:
                    self.send_header(name, response.headers[name])
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    return serving(Handler)
