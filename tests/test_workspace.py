"""Settings, splits, `init`, `check`, and what makes a stage run again."""

import re
import shutil
import subprocess
import sys

import pytest
from support import CASES, ROOT, call, change, loopback, marked, succeed

from relook.corpus.splits import assign_folds, cut_dev, take_sample
from relook.document import Document
from relook.errors import RelookError
from relook.io import replacing
from relook.pipeline import fingerprints
from relook.pipeline.layout import remove_unlisted_folds
from relook.pipeline.params import read_settings, read_yaml, setting_keys
from relook.pipeline.plan import FILE_SETTINGS
from relook.settings import Settings
from relook.training.estimate import training_operations

FIRST_LOOKS = {"train_base", "train_control", "train_fold", "distil"}
PARAMS = (ROOT / "params.yaml").read_text()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("  layers:", "  layer:", "unknown setting encoder.layer. Did you mean encoder.layers?"),
        ("  name:", "  Name:", "unknown setting encoder.Name. Did you mean encoder.name?"),
        ("sampler: marginal", "sampler: topk", "'marginal', 'top_k' or 'mc_dropout'"),
        ("folds: [0, 1]", "folds: [1, 2]", "should count from 0"),
        ("batch_size: 16", "batch_size: true", "train.batch_size is True"),
        ("  window: 256", "  layers: 2", "duplicate key"),
        ("  window: 256", "\twindow: 256", "not valid YAML"),
    ],
)
def test_bad_settings_are_named_with_their_line(file, old, new, cause):
    line = PARAMS[: PARAMS.index(old)].count("\n") + 1
    with pytest.raises(RelookError) as refusal:
        read_settings(file(PARAMS.replace(old, new, 1), "params.yaml"))
    assert f"params.yaml, line {line}: " in str(refusal.value)
    assert cause in str(refusal.value)


def test_numbers_read_as_dvc_reads_them(file):
    typed = PARAMS.replace("warmup: 0.1", "warmup: 5e-2").replace("alpha: 0.1", "alpha: 1")
    settings = read_settings(file("\ufeff" + typed.replace("\n", "\r\n")))
    assert (settings.train.warmup, settings.fusion.alpha) == (0.05, 1)


def test_params_yaml_and_the_docs_show_every_setting():
    params, page = read_yaml(ROOT / "params.yaml"), (ROOT / "docs/settings.md").read_text()
    written = {f"{name}.{key}" for name, v in params.items() if isinstance(v, dict) for key in v}
    assert written | set(params) == {key for key in setting_keys() if key.count(".") < 2}
    assert [key for key in written if f"`{key}`" not in page] == []


def test_splits_are_seeded_and_keep_duplicates_together():
    documents = [Document(form.format(n)) for form in ("a {}", "A  {}", "ａ{}") for n in range(40)]
    folds = assign_folds(documents, 4, seed=1)
    assert folds[:40] == folds[40:80] == folds[80:]
    assert [folds.count(fold) for fold in range(4)] == [30] * 4
    assert assign_folds(documents, 4, seed=1) == folds != assign_folds(documents, 4, seed=2)
    train, dev = cut_dev(documents, 0.1, seed=1)
    assert (len(train), len(dev)) == (108, 12)
    assert len({document.text.strip("aAａ ") for document in dev}) == 4
    assert cut_dev(documents, 0.1, seed=1)[1] == dev != cut_dev(documents, 0.1, seed=2)[1]
    assert (
        take_sample(documents, 9, 1) == take_sample(documents, 9, 1) != take_sample(documents, 9, 2)
    )


def test_dev_barely_changes_when_the_corpus_grows():
    documents = [Document(f"sentence {number}") for number in range(1010)]
    before, after = ({d.text for d in cut_dev(documents[n:], 0.1, seed=1)[1]} for n in (10, 0))
    assert len(before & after) >= 95


def test_init_without_options_is_the_example_and_never_overwrites(cli, tmp_path):
    assert cli("init", tmp_path).code == 0
    name = read_settings(tmp_path / "params.yaml").tracking.model
    assert (tmp_path / "params.yaml").read_text().replace(name, "relook") == PARAMS
    assert (tmp_path / read_settings(tmp_path / "params.yaml").data.train).is_file()
    assert "params.yaml exists" in cli("init", tmp_path).err


@pytest.mark.parametrize(
    ("name", "encoder"),
    [
        ("split_train", "FacebookAI/xlm-roberta-base"),
        ("zh_space_tokens", "google-bert/bert-base-chinese"),
    ],
)
def test_init_on_own_data_leaves_nothing_of_the_example(cli, tmp_path, monkeypatch, name, encoder):
    monkeypatch.chdir(CASES / "corpus")
    assert cli("init", tmp_path, "--train", f"{name}.conll").code == 0
    params = read_yaml(tmp_path / "params.yaml")
    assert "harbour" not in (tmp_path / "params.yaml").read_text()
    assert params["data"]["train"] == str(CASES / f"corpus/{name}.conll")
    assert params["encoder"]["name"] == encoder
    # The example's own are 1e-4 and 1.
    assert (params["train"]["learning_rate"], params["fusion"]["epochs"]) == (5e-5, 3)


def test_init_keeps_every_training_file(cli, tmp_path):
    files = [str(CASES / f"corpus/split_{name}.conll") for name in ("train", "dev")]
    assert cli("init", tmp_path, "--train", files[0], "--train", files[1]).code == 0
    assert read_yaml(tmp_path / "params.yaml")["data"]["train"] == files


def test_a_moved_workspace_reads_the_files_that_it_holds(cli, tmp_path, monkeypatch, tiny_encoder):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/diner", tmp_path / "first"))
    files = ["--train", "train.jsonl", "--knowledge", "../first/names.csv", "--rules", "rules.csv"]
    assert "Next: relook check" in cli("init", ".", *files, "--encoder", tiny_encoder).out
    monkeypatch.chdir((tmp_path / "first").rename(tmp_path / "second"))
    result = cli("check")
    assert result.code == 0, result.err
    assert "The knowledge lists" in result.out


def test_workspaces_share_no_registry_name_or_search_alias(cli, tmp_path):
    folders = [tmp_path / name for name in ("one/My NER", "two/My NER", "模型")]
    assert [cli("init", folder).code for folder in folders] == [0, 0, 0]
    settings = [read_settings(folder / "params.yaml") for folder in folders]
    assert len({s.tracking.model for s in settings}) == 3
    assert len({s.knowledge.index for s in settings}) == 3
    assert settings[0].tracking.model.startswith("my-ner-")


def test_the_papers_method_overrides_a_presets_settings(cli, tmp_path):
    assert cli("init", tmp_path, "--preset", "weibo", "--paper").code == 0
    settings = read_settings(tmp_path / "params.yaml")
    assert (settings.sample.sampler, settings.tune.blends) == ("top_k", [1.0])
    assert (settings.tune.scorer, settings.tune.max_lookup_rate) == (False, 1.0)
    assert not settings.names.match


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--preset", "webo"], "Choose from weibo, resume, msra, msra-2k, wnut17"),
        (["--preset", "weibo", "--data", CASES], "weiboNER_2nd_conll.train does not exist"),
        (["--preset", "ade", "--paper"], "--paper is TURNER, which is a tagger"),
        (["--knowledge", CASES / "knowledge/unclosed_quote.csv"], "unclosed_quote.csv, line"),
        (["--rules", CASES / "texts.jsonl"], "texts.jsonl"),
        (["--paper", "--quick"], "which --quick leaves out"),
        (["--knowledge", "absent.csv"], "absent.csv does not exist"),
        (["--dev", CASES, f"--dev={CASES}"], "--dev is given 2 times"),
        (["--encoder", "a", "--encoder", "b"], "--encoder is given 2 times"),
    ],
)
def test_a_refused_init_leaves_no_folder(cli, tmp_path, options, cause):
    assert cause in cli("init", tmp_path / "new", *options).err
    assert not (tmp_path / "new").exists()


def test_check_reports_the_data_and_prepare_warns_alike(
    cli, file, tmp_path, monkeypatch, tiny_encoder
):
    test = file([marked("The [Ashvale|LOC]based [Brindle|PER] firm").to_dict()])
    splits = [f"--{name}={CASES}/corpus/split_{name}.conll" for name in ("train", "dev")]
    knowledge = file("ASHVALE (town)\ttype\ttown\nO. Feld\talias\tOrrin Feld\n", "facts.tsv")
    rules = file("name,label,rule\nOrrin Feld,,never\nAshvale,LOC,always\n", "rules.csv")
    files = ["--test", test, "--knowledge", knowledge, "--rules", rules]
    made = cli("init", tmp_path / "new", *splits, *files, "--encoder", tiny_encoder)
    monkeypatch.chdir(tmp_path / "new")
    result = cli("check")
    assert result.code == 0
    assert ["2", "2", "1", "PER"] in [line.split() for line in result.out.splitlines()]
    assert "2 of 4 train mentions (50%)" in result.out
    assert "For example: ASHVALE (town) (type town)" in made.out
    assert "For example: ASHVALE (town) (type town)" in result.out
    assert "Rules: 2, of which 1 contradict training" in result.out
    assert "rules.csv, line 2: never an entity, but 'Orrin Feld' is PER" in result.out
    assert re.search(r"roughly \d+ min, or \d+ min with `folds: \[\]`", result.out)
    for warning in (
        "columns format, 3 texts",
        "too few to choose on",
        "canonical format, 1 texts",
        "dev has labels that training lacks, and they count as missed: EVENT",
        "1 of the dev texts also occur in train",
        "cannot represent 1 of the test entities, such as 'Ashvale'",
    ):
        assert warning in result.err
    assert cli("stage", "prepare").err.partition("\n")[2] == result.err
    change(tmp_path / "new", "knowledge", labels={"town": "CITY"})
    for command in (["check"], ["stage", "prepare"]):
        assert "the label 'CITY', which no training text has" in cli(*command).err


def test_the_estimate_counts_the_control_dev_and_self_training(tiny_encoder):
    def work(unlabelled=(), dev=0, **more):
        given = {"data": {"train": "a"}, "encoder": {"name": str(tiny_encoder)}, "folds": []}
        settings = Settings.model_validate(given | more)
        text = marked("[Ashvale|LOC] is near .")
        return training_operations(settings, [text] * 9, [text] * dev, unlabelled)

    alone, lists = work()["train_base"], {"files": ["lists.csv"]}
    assert work(knowledge=lists) == {"train_base": alone, "train_control": alone}
    assert work(knowledge=lists, names={"control": False}) == {"train_base": alone}
    assert work(dev=27)["train_base"] == pytest.approx(2 * alone)
    assert work(["Some more text ."] * 90)["train_base"] > 2 * alone
    assert work(["Some more text ."] * 90, train={"self_training": False})["train_base"] == alone


@pytest.mark.parametrize(
    ("texts", "encoder"),
    [
        ("Orrin Feld left the town.|She is with Acme now.", "roberta-base"),
        ("any cheap thai food near me|what time does kfc open", "bert-base-uncased"),
        ("岑望舒去了青岚市。|新款iPhone售价5999元。", "bert-base-chinese"),
        ("Was hat Anna in Berlin gesagt?|Der Zug nach Köln fällt heute aus.", "xlm-roberta-base"),
        ("Marie a pris le train pour Lyon.|On a vu Paul à la gare.", "xlm-roberta-base"),
        ("田中さんは東京に行きました。|日本銀行総裁が記者会見。", "xlm-roberta-base"),
        ("Het was in Utrecht dat Jan haar zag.|De trein is te laat.", "xlm-roberta-base"),
        ("Orrin Feld left the town.|岑望舒去了青岚市。", "xlm-roberta-base"),
    ],
)
def test_init_picks_an_encoder_for_the_language_and_enough_epochs(
    cli, file, tmp_path, texts, encoder
):
    corpus = [marked(f"[{text}|X]").to_dict() for text in texts.split("|")] * 200
    said = cli("init", tmp_path / "new", "--train", file(corpus), "--quick").out
    settings = read_settings(tmp_path / "new/params.yaml")
    assert settings.encoder.name.partition("/")[2] == encoder
    assert f"Encoder: {settings.encoder.name}, since" in said
    assert (settings.train.epochs, settings.folds) == (11, [])  # Of 23 steps each.


@pytest.mark.parametrize("source", ["opensearch", "web"])
def test_check_names_a_source_that_refuses(cli, tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    cli("init", ".")
    with loopback(lambda _: (403, {}, {})) as url:
        change(tmp_path, "knowledge", source=source, url=url, files=[])
        result = cli("check")
    assert (result.code, url in result.err) == (1, True)


def test_commands_outside_a_workspace_say_so(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "relook init" in cli("run").err


def test_folds_that_are_no_longer_listed_are_removed(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = [
        file("", f"artifacts/{kind}/{fold}/file")
        for fold in (1, 2)
        for kind in ("folds", "samples")
    ]
    remove_unlisted_folds([0, 1])
    assert [path.exists() for path in files] == [True, True, False, False]


def test_windows_is_told_what_is_supported():
    program = (
        "import sys, relook.cli.main, psutil; sys.modules['resource'] = None;"
        "import relook.pipeline.runner; sys.platform = 'win32'; relook.cli.main.main()"
    )
    assert "WSL 2" in call(sys.executable, "-c", program, "run").err.splitlines()[0]


@pytest.mark.parametrize("swaps_in_one_step", [True, False])
def test_a_folder_is_whole_wherever_its_replacement_is_killed(tmp_path, swaps_in_one_step):
    """The process dies before its nth change to the file system, for every n."""
    program = """if True:
        import os, sys, pathlib, relook.io
        if sys.argv[2] == "False":
            relook.io._exchange = lambda *_: False
        left = [int(sys.argv[1])]
        def count(event, _):
            left[0] -= event in ("os.rename", "os.remove", "os.rmdir")
            if left[0] < 0:
                os._exit(9)
        with relook.io.replacing(pathlib.Path("model")) as draft:
            for name in "ab":
                (draft / name).write_text("new")
            sys.addaudithook(count)
    """
    for step in range(20):
        with replacing(tmp_path / "model") as draft:
            for name in "ab":
                (draft / name).write_text("old")
        code = call(sys.executable, "-c", program, step, swaps_in_one_step, cwd=tmp_path).code
        if not swaps_in_one_step:  # The next attempt puts it back, even if it fails.
            with pytest.raises(ZeroDivisionError), replacing(tmp_path / "model"):
                raise ZeroDivisionError
        assert [file.read_text() for file in tmp_path.glob("model/*")] in (["old"] * 2, ["new"] * 2)
        if code == 0:
            break
    assert (code, step > 2, list(tmp_path.iterdir())) == (0, True, [tmp_path / "model"])


@pytest.fixture
def stale_after(tmp_path, tiny_encoder, cli):
    """The stages whose plans change when a line is added to files of a copy of Relook."""
    package = shutil.copytree(ROOT / "src/relook", tmp_path / "src/relook")
    shutil.copytree(ROOT / "stages", tmp_path / "stages")
    assert cli("init", tmp_path, "--encoder", tiny_encoder).code == 0

    def plans():
        command = [sys.executable, "-m", "relook", "stage", "plan"]
        succeed(*command, cwd=tmp_path, PYTHONPATH=str(package.parent))
        return {(file.stem, file.read_text()) for file in tmp_path.glob("artifacts/plan/*")}

    known = plans()

    def edit(patterns, line="EDITED = 1"):
        for pattern in patterns:
            files = list(package.glob(pattern))
            assert files, f"no module is {pattern}"
            for file in files:
                file.write_text(f"{file.read_text()}\n{line}\n")
        changed = plans() - known
        known.update(changed)
        return {stage for stage, _ in changed}

    return edit


def test_only_code_that_shapes_a_stages_output_makes_it_stale(stale_after):
    assert stale_after(["**/*.py"], "# A comment.") == set()
    assert stale_after([f"{p}/**/*.py" for p in ("display", "serving", "cli", "pipeline")]) == set()
    assert stale_after(["models/runtime.py"]) - {"report"} == {"package", "evaluate"}
    assert stale_after(["corpus/formats/brat.py"]) == {"prepare"}
    assert stale_after(["models/__init__.py"]) >= FIRST_LOOKS
    trainers = stale_after(["training/loop.py"])
    assert trainers >= FIRST_LOOKS | {"train_fusion"}
    assert trainers.isdisjoint({"prepare", "index"})


def test_a_digest_covers_all_that_training_imports():
    program = (
        "import runpy, sys; runpy.run_path(sys.argv[1]);"
        "print(*[m for m in sys.modules if m.startswith(('relook.models', 'relook.train'))])"
    )
    script = ROOT / "stages/train_base.py"
    imported = subprocess.check_output([sys.executable, "-c", program, script], text=True).split()
    assert {"relook.models", "relook.training"} <= set(imported)
    assert set(imported) <= set(fingerprints.code_digests(script))


def test_whatever_the_plan_names_by_hand_exists():
    modules = [*fingerprints.NEUTRAL, *fingerprints.ONLY_IN, *fingerprints.INDEXING]
    assert [name for name in modules if not fingerprints.module_file(name).is_file()] == []
    stages = set(read_yaml(ROOT / "dvc.yaml")["stages"])
    assert stages == {script.stem for script in ROOT.glob("stages/*.py")}
    assert stages >= FIRST_LOOKS.union(*fingerprints.ONLY_IN.values())
    assert set(FILE_SETTINGS) <= set(setting_keys())


def test_every_stage_depends_on_its_own_code():
    for name, stage in read_yaml(ROOT / "dvc.yaml")["stages"].items():
        stage = stage.get("do", stage)
        assert stage.get("always_changed") or f"artifacts/plan/{name}.json" in stage["deps"]


@pytest.mark.parametrize("option", ["--dev", "--unlabelled"])
def test_the_example_is_not_trained_in_place_of_the_users_data(cli, file, tmp_path, option):
    result = cli("init", tmp_path / "mine", option, file("Ely B-LOC\n"))
    assert "nothing to make a model from" in result.err
    assert not (tmp_path / "mine").exists()
