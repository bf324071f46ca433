"""The manual's links resolve, its defaults are true, and the tutorial's commands work."""

import json
import re
import shlex
import shutil
import socket
import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path

from ruamel.yaml import YAML
from support import ROOT, change, environment, succeed

from relook.pipeline.workspace import dotted
from relook.settings import Settings

FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# With these, the tiny encoder learns the tutorial's files.
QUICK = {
    "train": {"epochs": 10, "learning_rate": 3e-3, "head_learning_rate": 2e-2},
    "names": {"control": False},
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


def test_the_settings_page_gives_each_default():
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    shown = {}
    for keys, cell in re.findall(r"^\| (`.*?) \| (.*?) \|", page, re.MULTILINE):
        keys, values = re.findall(r"`(.*?)`", keys), YAML().load(f"[{cell.replace('`', '')}]")
        if len(values) > len(keys):  # One list, written without brackets.
            values = [values]
        shown |= dict(zip(keys, values * (len(keys) // len(values)), strict=True))
    required = {"data": {"train": "required"}, "encoder": {"name": "required"}}
    defaults = dotted(Settings.model_validate(required).model_dump())
    assert shown == defaults | {"knowledge.columns": {}}


def wait_for(port, server):
    while server.poll() is None:
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    raise AssertionError("the server ended")


def steps(page):
    """Each command of the page's `sh` blocks, and the settings of each `yaml` block."""
    for kind, block in FENCED.findall(page):
        if kind == "yaml":
            yield YAML().load(block)
        elif kind == "sh":
            lines = block.replace("\\\n", "").splitlines()
            yield from (shlex.split(line, comments=True) for line in lines)


def test_the_tutorial_works_as_written(cli, tiny_encoder, warm_stages, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples/diner", tmp_path / "clone/examples/diner")
    monkeypatch.chdir(tmp_path / "clone")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    page = page.replace("sentence-transformers/all-MiniLM-L6-v2", str(tiny_encoder))
    printed = defaultdict(list)

    def relook(command, *arguments):
        """In this process, which has its imports already."""
        result = cli(command, *arguments)
        assert result.code == 0, result.err
        printed[command].append(result.out)
        return result.out

    def edit(settings):
        for section, values in settings.items():
            change(Path(), section, **values)

    with ExitStack() as servers:
        for step in steps(page.replace(":8000", f":{port}")):
            match step:
                case dict():
                    edit(step)
                case ["cd", folder]:
                    monkeypatch.chdir(folder)
                case ["relook", "serve", *_]:
                    server = subprocess.Popen([*step, "--port", str(port)], env=environment())
                    servers.enter_context(server)
                    servers.callback(server.terminate)
                case ["curl", *_]:
                    wait_for(port, server)
                    printed["curl"].append(succeed(*step).out)
                case ["relook", "init", *_]:
                    relook(*step[1:])
                    edit(QUICK)
                case ["echo", text, "|", "relook", *arguments]:
                    (line := tmp_path / "line.txt").write_text(text)
                    relook(*arguments, line)
                case ["relook", *arguments, ">", name]:
                    Path(name).write_text(relook(*arguments))
                case ["relook", *arguments] if arguments != ["run"]:
                    relook(*arguments)
                case _:
                    succeed(*step)

    def found(document):
        return {(one["text"], one["label"], one.get("id")) for one in document["entities"]}

    trained, swapped = (found(json.loads(out)) for out in printed["predict"])
    assert trained == {("Velo Express", "Restaurant", "R51")}
    assert found(json.loads(printed["curl"][0])["documents"][0]) == trained
    assert swapped >= {("Tammar", "Restaurant", "R16"), ("VC-2041", "Voucher", None)}
    assert len(Path("tasks.jsonl").read_text().splitlines()) > 20
    assert "version 1" in printed["rollback"][0]
