"""Relook as users install it: outside the checkout, in a fresh environment."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.request import Request, urlopen

import pytest
from support import ROOT, call

import relook
from relook.inference.export import export_model
from relook.pipeline.params import changed_params

pytestmark = pytest.mark.install
UV = Path(sys.executable).parent / "uv"


def run(*command, cwd, **environment):
    inherited = {
        k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
    }
    done = subprocess.run(
        command, cwd=cwd, env=inherited | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_wheel_and_a_git_url_run_a_workspace(tmp_path, tiny_encoder):
    run(UV, "build", "--wheel", "--out-dir", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    top_level = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {name for name in top_level if not name.endswith(".dist-info")} == {"relook"}

    programs, demo = tmp_path / "env/bin", tmp_path / "demo"
    pinned = ["--constraint", ROOT / "constraints.txt"]
    install = [UV, "pip", "install", "--python", programs / "python", *pinned]
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    run(programs / "pip", "install", "--no-compile", *pinned, "torch", cwd=tmp_path)
    run(*install, wheel, cwd=tmp_path)
    run(programs / "relook", "init", "demo", "--encoder", tiny_encoder, cwd=tmp_path)
    (demo / "params.yaml").write_text(changed_params(demo / "params.yaml", {"folds": []}))
    printed = run(programs / "relook", "run", cwd=demo, PATH=os.defpath)
    assert printed.count("final F1") == 1
    assert '"entities"' in run("sh", "-c", printed.splitlines()[-1], cwd=demo, PATH=os.defpath)
    assert '"int8_f1"' in (demo / "artifacts/model/model.json").read_text()

    # A git URL installs what is committed, so commit the working tree in a scratch repository.
    git = ["git", f"--git-dir={tmp_path}/source/.git", f"--work-tree={ROOT}"]
    run("git", "init", "source", cwd=tmp_path)
    run(*git, "add", ".", cwd=ROOT)
    run(
        *git,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@localhost",
        "commit",
        "-m",
        "test",
        cwd=ROOT,
    )
    run(*install, "--reinstall-package", "relook", f"git+file://{tmp_path}/source", cwd=tmp_path)
    run(programs / "relook", "init", "other", cwd=tmp_path)
    assert (tmp_path / "other/examples/harbour/train.conll").is_file()
    assert list(tmp_path.glob("env/lib/*/site-packages/relook/_bundled/flows/pipeline.py"))
    active = f"{programs}{os.pathsep}{os.defpath}"
    assert "Stage 'train_base' didn't change" in run("dvc", "repro", cwd=demo, PATH=active)

    (installed,) = tmp_path.glob("env/lib/*/site-packages/relook/corpus/splits.py")
    source = installed.read_text()
    installed.unlink()  # It may be a hard link into uv's cache.
    installed.write_text(source + "CHANGED = True\n")
    assert "Running stage 'prepare'" in run("dvc", "repro", "prepare", cwd=demo, PATH=active)


def test_the_runtime_predicts_and_serves_without_the_large_packages(tmp_path):
    run(UV, "build", "--wheel", "--out-dir", tmp_path, "runtime", cwd=ROOT)
    (wheel,) = tmp_path.glob("relook_runtime-*.whl")
    run(UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    pinned = ["--constraint", ROOT / "constraints.txt"]
    run(UV, "pip", "install", "--python", "env", *pinned, wheel, cwd=tmp_path)
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    assert not {"torch", "transformers", "dvc", "mlflow", "prefect"} & {
        path.name for path in packages.iterdir()
    }
    assert sum(file.stat().st_size for file in packages.rglob("*")) < 300e6

    command, stored, model = tmp_path / "env/bin/relook", ROOT / "tests/stored", tmp_path / "model"
    export_model(stored / "model-5-int8", model)
    (texts := tmp_path / "texts.txt").write_text(text := "Marden sailed to Ashvale .")
    expected = relook.load(model).predict(text)[0].to_dict()
    assert expected["entities"]
    for folder in (model, stored / "model-5-int8"):
        assert json.loads(run(command, "predict", folder, texts, cwd=tmp_path)) == expected
    assert run(command, "--version", cwd=tmp_path).startswith("relook-runtime ")
    assert "predict" in run(command, "--help", cwd=tmp_path)

    serve = [command, "serve", model, "--port", "0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        try:
            (url,) = re.findall(r"http://127\S+", server.stderr.readline())
            body, kind = json.dumps({"texts": [text]}).encode(), "application/json"
            with urlopen(Request(f"{url}/extract", body, {"Content-Type": kind})) as answer:
                assert json.load(answer)["documents"] == [expected]
            with urlopen(url) as page:
                assert b"<html" in page.read()
        finally:
            server.terminate()

    for *arguments, remedy in [
        ("init", "demo", "full distribution"),
        ("predict", stored / "model-5", texts, "full distribution"),
        ("predict", stored / "model-5-span-int8", texts, "full distribution"),
        ("predict", "models:/relook@champion", texts, "full distribution"),
        ("predict", model, texts, "--out", "out.parquet", "./runtime[parquet]"),
        ("predict", model, texts, "--ray", "auto", "./runtime[ray]"),
    ]:
        refused = call(command, *arguments, cwd=tmp_path)
        assert (refused.code, refused.err.count("\n")) == (1, 1), refused.err
        assert remedy in refused.err
