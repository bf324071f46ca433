import json
import os
import re
import shutil
import socket
import string
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import pytest
import torch
from hypothesis import HealthCheck, settings
from support import ROOT, environment, marked
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

from relook.cli.main import main
from relook.errors import warn
from relook.inference.folder import Manifest, write_model
from relook.knowledge.entries import Entry
from relook.knowledge.folder import build_index
from relook.models.families import new_model, save_model
from relook.settings import EncoderSettings, FusionSettings, RetrieveSettings, SampleSettings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")
# No test may reach a server, or use a secret, of the person who runs it.
for name in [name for name in os.environ if name.startswith(("MLFLOW_", "PREFECT_", "RELOOK_"))]:
    del os.environ[name]
os.environ |= {"no_proxy": "127.0.0.1", "DO_NOT_TRACK": "1", "MLFLOW_DISABLE_TELEMETRY": "true"}
torch.set_num_threads(1)  # Tiny models only lose time to threads.


def pytest_collection_modifyitems(items):
    """The longest files start first, so that the workers finish together."""
    longest = ("test_reruns.py", "test_day_one.py", "test_span_pipeline.py", "test_upgrade.py")
    items.sort(key=lambda item: (*longest, item.path.name).index(item.path.name))


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.split("\n") if line]


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs `relook` in this process. Any exception that would be a traceback fails the test."""

    def run(*arguments):
        capsys.readouterr()
        warn.cache_clear()
        monkeypatch.setattr(sys, "argv", ["relook", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        code = stop.value.code
        return Result(1, out, err + code) if isinstance(code, str) else Result(code or 0, out, err)

    return run


@pytest.fixture(autouse=True)
def own_environment(tmp_path):
    """Commands set variables for the libraries that they call."""
    warn.cache_clear()
    folders = {"RELOOK_WEB_CACHE": tmp_path / "web-cache", "PREFECT_HOME": tmp_path / "prefect"}
    with patch.dict(os.environ, {name: str(folder) for name, folder in folders.items()}):
        yield


@pytest.fixture(scope="session")
def warm_stages():
    """Spares stages their imports. tests/test_install.py starts them as users do."""
    if torch.cuda.is_available():  # CUDA does not survive a fork.
        yield
        return
    warm = ROOT / "tests/warm"
    # Not under pytest's folder, whose path can be too long for a socket.
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"{folder}/socket")
        listener.listen()
        command = [sys.executable, warm / "server.py", str(listener.fileno())]
        with subprocess.Popen(command, env=environment(), pass_fds=[listener.fileno()]) as server:
            listener.close()  # If the server dies, a stage is refused, and does not wait.
            with patch.dict(os.environ, PYTHONPATH=str(warm), WARM_STAGES=address):
                yield
            server.kill()


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr("relook.knowledge.outages.PAUSES", (0, 0, 0))


@pytest.fixture
def file(tmp_path):
    def write(content, name="input.txt"):
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public corpora are not beside this checkout, in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """A random two-layer BERT of 128 positions, with a small vocabulary that has no capitals."""
    harbour = Path(__file__).parents[1] / "examples" / "harbour"
    rows = [line.split("\t") for line in (harbour / "train.conll").read_text().splitlines() if line]
    words = {token.lower() for token, tag in rows if tag == "O"}
    words |= {"type", "person", "place", "ship", "company"}
    letters = string.ascii_lowercase + string.digits
    pieces = {*letters, *(f"##{letter}" for letter in letters), *string.punctuation, *words}
    pieces |= set("新款版售价元青岚市在去了岑望舒订单已发往。，")
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *sorted(pieces)]
    backend = Tokenizer(
        models.WordPiece({piece: n for n, piece in enumerate(vocabulary)}, unk_token="[UNK]")
    )
    backend.normalizer = normalizers.BertNormalizer(lowercase=False)
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    backend.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]",
        pair="[CLS] $A [SEP] $B:1 [SEP]:1",
        special_tokens=[("[CLS]", 2), ("[SEP]", 3)],
    )
    folder = tmp_path_factory.mktemp("encoder")
    specials = {
        "pad_token": "[PAD]",
        "unk_token": "[UNK]",
        "cls_token": "[CLS]",
        "sep_token": "[SEP]",
    }
    PreTrainedTokenizerFast(tokenizer_object=backend, **specials).save_pretrained(folder)
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=128,
    )
    BertModel(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def folders(tiny_encoder, tmp_path_factory):
    """An untrained model for each sampler. They doubt everything, so every part of them runs."""
    root = tmp_path_factory.mktemp("models")
    for name in ("base", "fusion"):
        settings, corpus = EncoderSettings(name=str(tiny_encoder)), [marked("[a|LOC] [b|PER]")]
        tagger = new_model(corpus, settings, seed=len(name), second_look=name == "fusion")
        torch.nn.init.normal_(tagger.network.head[3].weight)  # No near ties for rounding to tip.
        save_model(tagger, root / name)
    build_index(
        [Entry(title, [("type", "place")]) for title in ("Ashvale", "青岚市")], root / "index"
    )
    for sampler in ("marginal", "top_k", "mc_dropout"):
        sample = SampleSettings(sampler=sampler, passes=3)
        manifest = Manifest(
            blend=0.5, sample=sample, retrieve=RetrieveSettings(), fusion=FusionSettings()
        )
        write_model(
            root / sampler, manifest, **{name: root / name for name in ("base", "fusion", "index")}
        )
    return root


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright  # A GPU machine need not have it.

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    """Afterwards, no script may have failed, and nothing may have been asked of another host."""
    opened, faults = browser.new_page(), []
    opened.on("pageerror", lambda error: faults.append(error))
    outside = re.compile(r"^(?!file:|data:|http://127\.0\.0\.1:)")
    opened.route(outside, lambda route: (faults.append(route.request.url), route.abort()))
    yield opened
    opened.close()
    assert faults == []
