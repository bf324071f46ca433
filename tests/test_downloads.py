import hashlib
import io
import lzma
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from relook.pipeline.presets.catalogue import PRESETS
from relook.pipeline.presets.preset import DataFile

CONTENT = "岑\tB-PER\n".encode()
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def mirror(file, tmp_path, monkeypatch):
    """A loopback server with a preset's two files, one of them in a zip archive."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("folder/train", CONTENT)
    file(archive.getvalue(), "served/owner/all.zip")
    file(CONTENT, "served/owner/test set")
    files = {
        "train": DataFile("ner/train.xz", "owner/all.zip", SHA256, zip_member="train"),
        "test": DataFile("ner/test", "owner/test set", SHA256),
    }
    monkeypatch.setitem(PRESETS, "msra", replace(PRESETS["msra"], files=files))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_files_arrive_with_their_credit_and_are_not_fetched_twice(cli, mirror, tmp_path):
    result = cli("data", "get", "msra", "--mirror", mirror)
    assert all(word in result.out for word in ("Levow", "Licence: none stated", "OwnThink"))
    assert lzma.decompress((tmp_path / "data/ner/train.xz").read_bytes()) == CONTENT
    assert (tmp_path / "data/ner/test").read_bytes() == CONTENT
    assert cli("data", "get", "msra", "--mirror", f"{mirror}/absent").code == 0


def test_a_file_with_another_hash_is_not_kept(cli, file, mirror, tmp_path):
    file("other", "served/owner/test set")
    result = cli("data", "get", "msra", "--mirror", mirror)
    assert (result.code, "SHA-256" in result.err) == (1, True)
    assert not (tmp_path / "data/ner/test").exists()


def test_a_missing_file_is_named(cli, mirror):
    assert (
        "all.zip: cannot be fetched (HTTP Error 404"
        in cli("data", "get", "msra", "--mirror", f"{mirror}/absent").err
    )


def test_a_damaged_earlier_download_is_replaced(cli, file, mirror, tmp_path):
    file(lzma.compress(CONTENT)[:30], "data/ner/train.xz")
    assert cli("data", "get", "msra", "--mirror", mirror).code == 0
    assert lzma.decompress((tmp_path / "data/ner/train.xz").read_bytes()) == CONTENT
