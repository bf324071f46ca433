"""Small builders that several test files share."""

import json
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from ruamel.yaml import YAML

from relook.document import Document, Entity, Relation
from relook.inference.trace import Proposal
from relook.inference.uncertainty import sample_marginals
from relook.models.schema import Schema
from relook.models.tagger.decoding import Lattice
from relook.tokenization import Splitter

ROOT = Path(__file__).parents[1]
CASES = ROOT / "tests" / "cases"
BIN = Path(sys.executable).parent
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
# With these, the tiny encoder learns the example.
TINY_RUN = {
    "folds": [0, 1],
    "train.epochs": 4,
    "train.learning_rate": 3e-3,
    "train.head_learning_rate": 5e-3,
    "jackknife.epochs": 3,
    "jackknife.checkpoints": 2,
    "fusion.epochs": 10,
    "retrieve.hits": 1,
    "package.precision": "fp32",
}
# With name matches, the first look leaves the example's second nothing to gain.
SECOND_LOOK_ONLY = {"names.match": False, "tune.scorer": False}


def read_lines_of_json(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def marked(markup):
    """A document from `[Orrin Feld|PER] left.`"""
    text, entities = "", []
    for number, part in enumerate(re.split(r"\[([^\[\]]*\|[^\[\]]*)\]", markup)):
        if number % 2:
            part, label = part.split("|")
            entities.append(Entity(len(text), len(text) + len(part), label, part))
        text += part
    return Document(text, entities)


def linked(text, entities, relations=()):
    """Entities are (start, end, label), in sorted order; relations are (head, tail, label)."""
    mentions = [Entity(start, end, label, text[start:end]) for start, end, label in entities]
    return Document(text, mentions, sorted(Relation(*relation) for relation in relations))


def lattice_of(*tokens, labels=("X", "Y")):
    """Of one text. Each token is its tags' probabilities, such as {"O": 0.3, "S-X": 0.7}."""
    names = ["O", *(f"{part}-{label}" for label in labels for part in "BIES")]
    scores = np.full((len(tokens), len(names)), -40.0)
    for position, probabilities in enumerate(tokens):
        for name, probability in probabilities.items():
            scores[position, names.index(name)] = np.log(probability)
    return Lattice(scores, np.array([0, len(tokens)]))


def proposal_of(text, *tokens, splitter=None):
    """A first look that gave the text's tokens these probabilities, as in `lattice_of`."""
    lattice, split = lattice_of(*tokens), (splitter or Splitter(kind="words")).split([text])
    spans = lattice.spans()
    return Proposal(split, None, lattice, spans, sample_marginals(spans, Schema(["X", "Y"])))


def steady(model):
    """Without dropout."""
    model.network.eval()
    return model


def loss_of(model, examples, **options):
    return model.network.loss(**model.network.send(model.lesson(examples, **options)))


def rows_of(model, texts):
    tokens = model.splitter.split(texts)
    return model.rows(tokens, *model.windows(tokens).T[:2])


def environment(**variables):
    return {
        **os.environ,
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "OMP_NUM_THREADS": "1",
        **variables,
    }


def call(*command, cwd=None, **variables):
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=environment(**variables),
        capture_output=True,
        text=True,
    )
    ran = re.findall(r"> relook stage (\w+) ?(\d*)", done.stdout + done.stderr)
    stages = [f"{name}@{fold}" if fold else name for name, fold in ran]
    return SimpleNamespace(code=done.returncode, ran=stages, out=done.stdout, err=done.stderr)


def succeed(*command, **options):
    result = call(*command, **options)
    assert result.code == 0, result.out + result.err
    return result


def repro(folder, *targets, **variables):
    return call("dvc", "repro", *targets, cwd=folder, **variables)


def change(folder, section, **values):
    params = YAML().load(folder / "params.yaml")
    params[section].update(values)
    YAML().dump(params, folder / "params.yaml")


@contextmanager
def loopback(answer, tls=None):
    """A server that gives each request to `answer`, which returns a status, a body and headers."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body, headers = answer(self)
            content = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **headers}.items():
                self.send_header(name, value)
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_DELETE = do_HEAD = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # Clients that time out hang up.
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
