"""Servers on the loopback interface."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from unittest import mock
from urllib.request import urlopen


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def prompt(self):
        sent = json.loads(self.body)
        return sent["prompt"] if "prompt" in sent else sent["messages"][0]["content"]


@contextmanager
def serving(respond):
    """`respond(request)` gives `(status, JSON or bytes)`, and perhaps headers. Yields the URL and the requests.

    It stands for a hosted API, so its answers are cached as one's are.
    """
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            request = Request(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, body)
            requests.append(request)
            status, content, *extra = respond(request)
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            headers = {"content-type": "application/json", "content-length": len(content), "retry-after-ms": 1}
            for name, value in (headers | dict(*extra)).items():
                self.send_header(name, str(value))
            self.end_headers()
            with suppress(ConnectionError):  # the client has timed out
                self.wfile.write(content * (self.command != "HEAD"))

        do_GET = do_POST = do_PUT = do_HEAD = answer

        def log_message(self, *_):
            pass

    as_hosted = mock.patch("hf_guard.backends.remote.model.is_on_this_machine", return_value=False)
    with as_hosted, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def reply(text):
    return 200, {"choices": [{"message": {"content": text}, "text": text}]}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def group_environment():
    """For each of two CPU processes that work together, but for its rank."""
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
    folders = os.pathsep.join(map(str, Path(__file__).parents[:2]))  # the tests' helpers, and this checkout's package
    return os.environ | group | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": folders}


def two_processes(*arguments):
    """Run a script or `-m module` on two CPU processes, as `accelerate launch` does."""
    command, environment = [sys.executable, *map(str, arguments)], group_environment()
    ranks = [subprocess.Popen(command, env=environment | {"RANK": rank, "LOCAL_RANK": rank}) for rank in "01"]
    try:
        assert [rank.wait(300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()


def wait_for(url, server):
    for _ in range(900):
        try:
            return urlopen(url).close()
        except OSError:
            assert server.poll() is None
            time.sleep(0.2)
    raise TimeoutError(url)
