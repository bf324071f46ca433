"""The real server on loopback, with a model that can wait until it is told to go on."""

import socket
import threading
import time
from contextlib import contextmanager

import requests
import uvicorn
from support import ROOT

from relook.progress import between_passes
from relook.serving.app import create_app

STORED = ROOT / "tests" / "stored"


class Held:
    """A real model that notes its batches and passes, and can be held before a batch."""

    max_characters = 3000
    batch_characters = 8000

    def __init__(self, model):
        self.card = {}
        self.model, self.batches, self.go = model, [], threading.Event()
        self.at_each_pass = lambda texts: None
        self.go.set()

    def __getattr__(self, name):
        return getattr(self.model, name)

    def predict(self, texts, **options):
        self.batches.append(texts)
        assert self.go.wait(30)
        if "fail" in texts:
            raise MemoryError
        hook = between_passes.get()
        between_passes.set(lambda: (hook(), self.at_each_pass(texts)))
        return self.model.predict(texts, **options)


@contextmanager
def serving(model, token=None, max_queue=8, hosts=()):
    app = create_app(
        model, name="models/a", token=token, hosts=hosts, max_body=200_000, max_queue=max_queue
    )
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            model.go.set()
            server.should_exit = True
            thread.join()


def extract(url, *texts, **options):
    return requests.post(f"{url}/extract", json={"texts": texts}, **options)


def wait_until(condition):
    deadline = time.time() + 60
    while not condition():
        assert time.time() < deadline
        time.sleep(0.01)


def wait_until_open(url, count):
    wait_until(lambda: f"relook_open_requests {count}.0" in requests.get(f"{url}/metrics").text)
