"""Settings, splits, `init`, `check`, and what makes a stage run again."""

import shutil

import pytest
from support import CASES, ROOT, change, loopback, marked

from relook.corpus.splits import assign_folds, cut_dev, take_sample
from relook.document import Document
from relook.errors import RelookError
from relook.pipeline import fingerprints
from relook.pipeline.layout import remove_unlisted_folds
from relook.pipeline.params import read_settings, read_yaml, setting_keys
from relook.settings import Settings, TrainSettings

PARAMS = (ROOT / "params.yaml").read_text()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("  layers:", "  layer:", "unknown setting encoder.layer. Did you mean encoder.layers?"),
        ("  name:", "  Name:", "unknown setting encoder.Name. Did you mean encoder.name?"),
        ("sampler: marginal", "sampler: topk", "'marginal', 'top_k' or 'mc_dropout'"),
        ("folds: [0, 1, 2]", "folds: [1, 2]", "should count from 0"),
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
    assert written | set(params) == set(setting_keys())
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
    assert (tmp_path / "params.yaml").read_text() == PARAMS
    assert (tmp_path / read_settings(tmp_path / "params.yaml").data.train).is_file()
    assert "params.yaml exists" in cli("init", tmp_path).err


@pytest.mark.parametrize(
    ("name", "encoder"), [("split_train", "cased"), ("zh_space_tokens", "chinese")]
)
def test_init_on_own_data_leaves_nothing_of_the_example(cli, tmp_path, monkeypatch, name, encoder):
    monkeypatch.chdir(CASES / "corpus")
    assert cli("init", tmp_path, "--train", f"{name}.conll").code == 0
    data = {"train": str(CASES / f"corpus/{name}.conll")}
    expected = Settings(data=data, encoder={"name": f"google-bert/bert-base-{encoder}"})
    assert read_settings(tmp_path / "params.yaml") == expected
    assert expected.train == TrainSettings()


def test_the_papers_method_overrides_a_presets_settings(cli, tmp_path):
    assert cli("init", tmp_path, "--preset", "weibo", "--paper").code == 0
    settings = read_settings(tmp_path / "params.yaml")
    assert (settings.sample.sampler, settings.tune.blends) == ("top_k", [1.0])
    assert (settings.tune.scorer, settings.tune.max_lookup_rate) == (False, 1.0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--preset", "webo"], "Choose from weibo, resume, msra, msra-2k, wnut17"),
        (["--preset", "weibo", "--data", CASES], "weiboNER_2nd_conll.train does not exist"),
        (["--preset", "ade", "--paper"], "--paper is TURNER, which is a tagger"),
        (["--knowledge", "absent.csv"], "absent.csv does not exist"),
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
    cli(
        "init",
        tmp_path / "new",
        *splits,
        "--test",
        test,
        "--knowledge",
        knowledge,
        "--encoder",
        tiny_encoder,
    )
    monkeypatch.chdir(tmp_path / "new")
    result = cli("check")
    assert result.code == 0
    assert ["2", "2", "1", "PER"] in [line.split() for line in result.out.splitlines()]
    assert "2 of 4 train mentions (50%)" in result.out
    assert "Training time on this machine: roughly" in result.out
    for warning in (
        "columns format, 3 texts",
        "canonical format, 1 texts",
        "dev has labels that training lacks, and they count as missed: EVENT",
        "1 of the dev texts also occur in train",
        "cannot represent 1 of the test entities, such as 'Ashvale'",
    ):
        assert warning in result.err
    assert cli("stage", "prepare").err == result.err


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


@pytest.mark.parametrize(
    ("module", "edit", "stale"),
    [
        ("training/loop.py", "X = 1", {"train_base", "distil", "train_fold", "train_fusion"}),
        ("training/loop.py", "# A comment.", set()),
        (
            "uncertainty/samplers.py",
            "X = 1",
            {"sample", "retrieve", "train_fusion", "tune", "package", "evaluate", "report"},
        ),
        ("corpus/formats/brat.py", "X = 1", {"prepare"}),
    ],
)
def test_a_change_to_the_library_reruns_the_stages_that_use_it(
    tmp_path, monkeypatch, module, edit, stale
):
    def digests():
        return {(s.stem, str(fingerprints.code_digests(s))) for s in (ROOT / "stages").glob("*.py")}

    package = shutil.copytree(ROOT / "src/relook", tmp_path / "relook")
    monkeypatch.setattr(fingerprints, "_PACKAGE", package)
    before = digests()
    (package / module).write_text(f"{(package / module).read_text()}{edit}\n")
    assert {stage for stage, _ in digests() - before} == stale


def test_every_stage_depends_on_its_own_code():
    for name, stage in read_yaml(ROOT / "dvc.yaml")["stages"].items():
        stage = stage.get("do", stage)
        assert stage.get("always_changed") or f"artifacts/plan/{name}.json" in stage["deps"]
