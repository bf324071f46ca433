"""The manual's links resolve, and the tutorial's commands work."""

import json
import re
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress

from ruamel.yaml import YAML
from support import ROOT, change, environment, succeed

FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# With these, the tiny encoder learns the tutorial's files.
QUICK = {
    "train": {"epochs": 12, "learning_rate": 3e-3, "head_learning_rate": 2e-2},
    "package": {"precision": "fp32"},
}


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_relative_link_and_anchor_resolves():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")]
    links = [(p, link) for p in pages for link in re.findall(r"\]\((?!https?:)(.*?)\)", prose(p))]
    broken, reached = [], set()
    for page, link in links:
        name, _, anchor = link.partition("#")
        reached.add(target := (page.parent / name).resolve() if name else page)
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {link}")
    assert broken == []
    assert {page.resolve() for page in ROOT.glob("docs/*")} <= reached


def wait_for(port, server):
    while server.poll() is None:
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    raise AssertionError("the server ended")


def test_the_tutorial_works_as_written(tiny_encoder, warm_stages, tmp_path):
    shutil.copytree(ROOT / "examples/diner", tmp_path / "clone/examples/diner")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    page = page.replace("sentence-transformers/all-MiniLM-L6-v2", str(tiny_encoder))
    folder, printed = tmp_path / "clone", {}
    with ExitStack() as servers:
        for kind, block in FENCED.findall(page.replace(":8000", f":{port}")):
            for section, values in YAML().load(block).items() if kind == "yaml" else ():
                change(folder, section, **values)
            for line in block.replace("\\\n", "").splitlines() if kind == "sh" else ():
                command = line.partition("  #")[0].strip()
                if command.startswith("cd "):
                    folder = (folder / command[3:]).resolve()
                elif command.startswith("relook serve"):
                    words = [*command.split(), "--port", str(port)]
                    server = subprocess.Popen(words, cwd=folder, env=environment())
                    servers.enter_context(server)
                    servers.callback(server.terminate)
                    wait_for(port, server)
                else:
                    done = succeed("bash", "-o", "pipefail", "-c", command, cwd=folder)
                    name = re.search(r"relook (\w+)|$", command)[1] or command.split()[0]
                    printed.setdefault(name, []).append(done.out)
                    for section, values in QUICK.items() if name == "init" else ():
                        change(folder, section, **values)

    def found(document):
        return {(one["text"], one["label"], one.get("id")) for one in document["entities"]}

    trained, swapped = (found(json.loads(out)) for out in printed["predict"])
    assert trained == {("Velo Express", "Restaurant", "R51")}
    assert found(json.loads(printed["curl"][0])["documents"][0]) == trained
    assert swapped == {("Tammar", "Restaurant", "R16"), ("VC-2041", "Voucher", None)}
    assert len((folder / "tasks.jsonl").read_text().splitlines()) > 20
    assert "version 1" in printed["rollback"][0]
