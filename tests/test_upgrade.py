"""A released workspace is brought up to today's format, and keeps what is the user's."""

import shutil
import sys

import pytest
from ruamel.yaml import YAML
from support import ROOT, call, repro, succeed

OWN_STAGE = """  # Sends the model on.
  ship:
    cmd: echo 'shipped' > shipped.txt  # For now.
    deps: [artifacts/model]
    outs: [shipped.txt]

"""


def edit(file, *replacements):
    text = file.read_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new, 1)
    file.write_text(text)


def load(file):
    return YAML(typ="safe", pure=True).load(file)


@pytest.fixture
def released(cli, tmp_path, tiny_encoder, monkeypatch):
    folder = tmp_path / "workspace"
    assert cli("init", folder).code == 0
    shutil.copytree(ROOT / "tests/stored/workspace-2", folder, dirs_exist_ok=True)
    edit(
        folder / "params.yaml",
        (load(folder / "params.yaml")["encoder"]["name"], f"{tiny_encoder}  # Mine."),
        ("folds: [0, 1, 2]", "folds: []"),
        ("epochs: 4", "epochs: 1"),
        ("precision: auto", "precision: fp32"),
    )
    monkeypatch.chdir(folder)
    return folder


def test_an_untouched_graph_becomes_todays(released, cli):
    assert "upgraded to format 3" in cli("check").err
    assert (released / "dvc.yaml").read_text() == (ROOT / "dvc.yaml").read_text()
    assert "upgraded" not in cli("check").err


def test_it_runs_with_the_users_settings_comments_and_stages(released, warm_stages):
    edit(
        released / "dvc.yaml",
        ("  report:\n", f"{OWN_STAGE}  report:\n"),
        ("deps: [artifacts/plan/package.json,", "deps: [.dvcignore, artifacts/plan/package.json,"),
        ("cmd: relook stage package", "cmd: nice relook stage package"),
        ("report.html: {cache: false}", "report.html: {cache: false}  # For Ines."),
    )
    settings, lines = load(released / "params.yaml"), (released / "params.yaml").read_text()
    assert "warning: dvc.yaml" not in succeed("relook", "run", cwd=released).err
    assert (released / "shipped.txt").read_text() == "shipped\n"
    assert set(lines.splitlines()) <= set((released / "params.yaml").read_text().splitlines())
    assert load(released / "params.yaml")["train"] == settings["train"]
    for comment in ("# Sends the model on.", "# For now.", "# For Ines."):
        assert comment in (released / "dvc.yaml").read_text()
    graph, todays = load(released / "dvc.yaml"), load(ROOT / "dvc.yaml")
    del graph["stages"]["ship"]
    package = graph["stages"]["package"]
    package["deps"].remove(".dvcignore")
    package["cmd"] = package["cmd"].partition("nice ")[2]
    assert list(graph["stages"]) == list(todays["stages"])
    assert unordered(graph) == unordered(todays)


def unordered(node):
    if isinstance(node, dict):
        return {key: unordered(value) for key, value in node.items()}
    return sorted(map(unordered, node), key=str) if isinstance(node, list) else node


def test_plain_dvc_is_told_to_run_again(released):
    first = repro(released, "prepare")
    assert (first.code != 0, first.ran) == (True, ["plan"])
    assert "Run the command again" in first.err
    assert succeed("dvc", "repro", "prepare", cwd=released).ran == ["plan", "prepare"]


def test_a_change_that_cannot_be_kept_is_named(released, cli):
    edit(
        released / "dvc.yaml", ("run.json: {cache: false}", "run.json: {cache: false, desc: Ours}")
    )
    result = cli("check")
    assert result.code == 0
    assert "cannot keep your change to stages.report.outs.reports/run.json" in result.err
    assert '"desc": "Ours"' in result.err


@pytest.mark.parametrize("is_paper", [True, False])
def test_only_the_papers_method_goes_on_without_names(released, cli, is_paper):
    if is_paper:
        paper = ("sampler: marginal", "sampler: top_k"), ("[0.3, 0.5, 0.7, 1.0]", "[1.0]")
        edit(released / "params.yaml", ("scorer: true", "scorer: false"), *paper)
    assert cli("stage", "plan").code == 1  # It asks to be run again.
    assert load(released / "params.yaml")["names"]["match"] is not is_paper


def test_a_missing_section_gets_its_defaults(released, cli):
    edit(released / "params.yaml", ("retrieve:\n  hits: 3\n", ""))
    assert cli("check").code == 0
    assert load(released / "params.yaml")["retrieve"]["hits"] == 3


def test_new_stages_are_added_in_order_and_never_replace_the_users(released, tmp_path):
    later = shutil.copytree(ROOT / "src/relook", tmp_path / "later/src/relook").parents[1]
    shutil.copy(ROOT / "dvc.yaml", later)
    added = "  ship:\n    cmd: relook stage ship\n    params: [fusion]\n"
    edit(later / "dvc.yaml", ("  index:\n", f"{added}  index:\n"))
    edit(released / "dvc.yaml", ("  report:\n", f"{OWN_STAGE}  report:\n"))

    def check():
        return call(sys.executable, "-m", "relook", "check", PYTHONPATH=str(later / "src"))

    before = [(released / name).read_text() for name in ("dvc.yaml", "params.yaml")]
    assert "your stage ship has the name of one that Relook now adds" in check().err
    assert [(released / name).read_text() for name in ("dvc.yaml", "params.yaml")] == before
    edit(released / "dvc.yaml", ("  ship:", "  send:"))
    assert check().code == 0
    stages = [name for name in load(released / "dvc.yaml")["stages"] if name != "send"]
    assert stages == list(load(later / "dvc.yaml")["stages"])


@pytest.mark.parametrize(("version", "remedy"), [(1, "relook init"), (4, "Upgrade Relook")])
def test_other_formats_are_refused(released, cli, version, remedy):
    edit(released / "dvc.yaml", ("workspace_format: 2", f"workspace_format: {version}"))
    assert remedy in cli("run").err
