"""A server that receives webhooks."""

import contextlib
import json
import threading
import types

from loopback import QuietHandler, serving

SECRET = "T0ps3cret"


@contextlib.contextmanager
def receive_webhooks():
    hook = types.SimpleNamespace(posts=[], status=200, may_answer=threading.Event())

    class Receiver(QuietHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            hook.posts.append((self.path, body))
            hook.may_answer.wait()
            self.answer(hook.status, Location="/elsewhere")

    with serving(Receiver) as url:
        hook.url = f"{url}/{SECRET}?key={SECRET}"
        try:
            yield hook
        finally:
            hook.may_answer.set()
