"""Several training files, a corpus as the input to predict, and the limit on size."""

import gzip

import pytest
from support import CASES, read_lines_of_json

from relook.pipeline.params import read_settings
from relook.training.data import load_splits

CORPORA = CASES / "corpus"


def texts_of(name):
    expected = (CORPORA / name).with_suffix(".expected.jsonl")
    return [record["text"] for record in read_lines_of_json(expected)]


def test_every_training_file_is_read(cli, tmp_path):
    names = ["split_train.conll", "doccano_edge_whitespace.jsonl"]
    cli("init", tmp_path, "--train", CORPORA / names[0])
    settings = read_settings(tmp_path / "params.yaml")
    files = {"train": [str(CORPORA / n) for n in names], "dev": str(CORPORA / "split_dev.conll")}
    data = settings.data.model_copy(update=files)
    splits, _ = load_splits(settings.model_copy(update={"data": data, "folds": []}))
    assert [d.text for d in splits["train"]] == texts_of(names[0]) + texts_of(names[1])


@pytest.mark.parametrize(
    "name",
    [
        "conll_iob1_docstart.conll",
        "zh_bmes_bom_crlf.bmes",
        "aste_triplets.txt",
        "pubtator_abstracts.txt",
        "spert_nested.json",
        "spacy_pairs.json",
        "keys_text_is_token_list.jsonl",
    ],
)
def test_predict_reads_the_texts_of_a_labelled_corpus(cli, folders, name):
    result = cli("predict", folders / "marginal", CORPORA / name)
    assert [record["text"] for record in result.records] == texts_of(name)


@pytest.mark.parametrize("name", ["row_sentences_spaces.tsv", "hf_class_labels.parquet"])
def test_review_reads_the_texts_of_a_labelled_table(cli, folders, name):
    result = cli("review", folders / "marginal", CORPORA / name, "--to", "doccano")
    assert sorted(task["text"] for task in result.records) == sorted(texts_of(name))


@pytest.mark.parametrize(
    "texts",
    [
        ["O gato dorme", "O rio corre", "O barco saiu"],
        ["Her blood type is O"],
        ["Boeing B-52", "Highway I-95", "Boeing B-17"],
        ["Her blood type is O", "", "Orrin Feld left", "Fog closed the port"],
    ],
)
def test_plain_text_stays_plain_text(cli, file, folders, texts):
    result = cli("predict", folders / "marginal", file("\n".join(texts)))
    assert [record["text"] for record in result.records] == texts


@pytest.mark.parametrize("name", ["a.conll", "a.jsonl", "a.parquet", "brat/a.txt", "a.conll.gz"])
def test_a_corpus_over_the_limit_is_refused_before_it_is_parsed(cli, file, tmp_path, name):
    path = file(b"\xff not a line of any corpus\n", name)
    if name.endswith(".gz"):
        path.write_bytes(gzip.compress(b"\xff\n" * 500_000) * 518)
    else:
        with path.open("ab") as opened:
            opened.truncate(518_000_000)
    result = cli("convert", tmp_path / name.split("/")[0])
    assert (result.code, result.out) == (1, "")
    assert "over the limit of 500,000,000 bytes" in result.err


def test_evaluate_takes_the_option_that_its_refusal_names(cli, file, folders):
    path = file([{"text": "Feld", "label": [[0, 4, "PER"]] * n} for n in [1] * 10 + [0] * 20])
    assert "--empty-texts" in cli("evaluate", folders / "marginal", path).err
    assert cli("evaluate", folders / "marginal", path, "--empty-texts", "drop").code == 0
