"""The public corpora and knowledge files read with their known counts."""

import csv

import pytest

from relook.corpus.reader import read_corpus
from relook.knowledge.readers.files import read_statements
from relook.pipeline.params import read_settings
from relook.pipeline.presets.catalogue import PRESETS
from relook.settings import ReadingSettings
from relook.training.data import load_splits

# Texts, entities and relations, summed over the files that match. A few relations are listed
# twice upstream, and count once.
CORPORA = {
    "ner/weibo/*": (1890, 1895 + 389 + 418, 0),
    "ner/resume/*": (4761, 13438 + 2 + 1497 + 1630, 0),
    "ner/msra/*": (48442, 75059 + 6190, 0),
    "ner/wnut17/*": (5690, 1975 + 836 + 1079, 0),
    "ner/genia/*": (3497, 4714 + 5119, 0),
    "pairs/bc5cdr/upstream/*.PubTator.*": (1500, 9385 + 9591 + 9809, 0),
    "re/ade/ade_split_0_*": (4272, 10839, 6821),
    "re/ade/ade_split_9_*": (4272, 10839, 6821),
    "re/conll04/*": (1441, 3377 + 893 + 1079, 1283 + 343 + 422),
    "re/scierc/*": (2687, 5598 + 811 + 1685, 3219 + 455 + 974 - 4),
    "aste/14lap/*": (1453, None, 1460 + 346 + 543 - 3),
    "aste/14res/*": (2068, None, 2338 + 577 + 994 - 1),
    "aste/15res/*": (1075, None, 1013 + 249 + 485),
    "aste/16res/*": (1393, None, 1394 + 339 + 514),
}
# Rows and facts.
KNOWLEDGE = {
    "zh/zh_triples.csv.xz": (805_946, 805_946),
    "en/en_triples.csv.xz": (668_286, 668_286),
    "zh/zhwiki_titles.txt.xz": (1_731_590, 0),
    "zh/company_short_names.txt.xz": (267_397, 0),
    "zh/formats/ownthink_head.csv": (9, 9),
    "zh/formats/cndbpedia_sample.txt": (186, 186),
    "zh/formats/nlpcc_kbqa_sample.kb": (564, 564),
    "zh/formats/HowNet.spo.xz": (52_576, 52_576),
    "zh/formats/THUOCL_diming.txt": (44_804, 0),  # And one empty line.
}


@pytest.mark.parametrize("pattern", CORPORA)
def test_corpus_counts(shared_data, pattern):
    documents = [
        d
        for path in shared_data.glob(pattern)
        for d in read_corpus(path, ReadingSettings()).documents
    ]
    texts, entities, relations = CORPORA[pattern]
    assert len(documents) == texts
    assert entities in (None, sum(len(d.entities) for d in documents))
    assert sum(len(d.relations) for d in documents) == relations


@pytest.mark.parametrize("name", KNOWLEDGE)
def test_knowledge_counts(shared_data, name):
    sizes = [len(facts) for _, facts in read_statements(shared_data / "kb" / name, setting="{}")]
    assert (len(sizes), sum(sizes)) == KNOWLEDGE[name]


TRAINING_TEXTS = {"weibo": 1350, "resume": 3821, "msra-2k": 2000, "wnut17": 3394}
TRAINING_TEXTS |= {"14lap": 906, "14res": 1266, "15res": 605, "16res": 857}
TRAINING_TEXTS |= {"ade": 3460, "conll04": 922, "scierc": 1861}


@pytest.mark.parametrize("name", TRAINING_TEXTS)
def test_a_preset_gets_its_files_and_prepares(cli, shared_data, tmp_path, monkeypatch, name):
    assert f"relook data get {name}" in cli("init", tmp_path, "--preset", name).out
    monkeypatch.chdir(tmp_path)
    assert cli("data", "get", name, "--from", shared_data).code == 0
    splits, _ = load_splits(read_settings(tmp_path / "params.yaml"))
    assert len(splits["train"]) == TRAINING_TEXTS[name]
    assert splits["dev"] and splits["test"]


def test_preset_addresses_are_the_recorded_ones(shared_data):
    with (shared_data / "sources.tsv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t")
        known = {
            r["file"]: f"{r['upstream_repo']}/{r['commit']}/{r['upstream_path']}" for r in rows
        }
    files = [file for preset in PRESETS.values() for file in preset.files.values()]
    assert [file.address for file in files] == [known[file.path] for file in files]
