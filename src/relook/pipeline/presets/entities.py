"""Public corpora of flat entities."""

from dataclasses import replace

from relook.pipeline.presets.preset import ENGLISH_ADVICE, DataFile, Preset, files_in

PAPER_SETTINGS = {
    "names.match": False,
    "sample.sampler": "top_k",
    "sample.components": "separate",
    "fusion.swaps": 0,
    "tune.blends": [1.0],
    "tune.scorer": False,
    "tune.max_lookup_rate": 1.0,
}

_CHINESE_KNOWLEDGE = "kb/zh/zh_triples.csv.xz"
_CHINESE_ADVICE = (
    "Use the OwnThink graph, as TURNER does: download and unzip ownthink_v2.csv as "
    "https://github.com/ownthink/KnowledgeGraphData describes. For a small start, take "
    "data/THUOCL_diming.txt (place names) from https://github.com/thunlp/THUOCL."
)
# On dev. It leaves room under 40% for new text that is a little harder.
_BUDGET = {"tune.max_lookup_rate": 0.36}
_CHINESE_BERT = {"encoder.name": "google-bert/bert-base-chinese", **_BUDGET}
# With a GPU, the defaults are affordable.
_ON_TWO_CORES = {
    "folds": [0, 1],
    "train.average": True,
    "jackknife.checkpoints": 2,
    "fusion.epochs": 2,
}
_BRIEFLY = {
    **_ON_TWO_CORES,
    "train.epochs": 3,
    "jackknife.epochs": 2,
    "fusion.knowledge_pieces": 32,
}

_WEIBO = "hltcoe/golden-horse/7a73c08e45ed94312af4ef2d97cc35a47d029e99/data"
_RESUME = "jiesutd/LatticeLSTM/24d17f4270f11d2f75046789d8b67eaa2b907dce/ResumeNER"
_WNUT = "leondz/emerging_entities_17/e52a2d2a71ac1a051ca2d532eef28653c5c02603"


_MSRA = Preset(
    files={
        "train": DataFile(
            "ner/msra/msra_train_bio.xz",
            "zhooufeng/Data/5336c7962aa05bb4ee356707a8f44cb087baaa01/MSRA.zip",
            "4f7f24a28b6a5377a768eb740f6e4cc8df37cd5fe06777d0279c7180948d233b",
            zip_member="msra_train_bio",
        ),
        "test": DataFile(
            "ner/msra/msra_test_bio",
            "lemonhu/NER-BERT-pytorch/5f7577b78020dc5867cc3a4dbb7a2db44bae1fc8/data/msra/msra_test_bio",
            "2be8e580bcb22e9086e4403d82a7ec0f6e18019ebef35b0fd52941724bdf89a3",
        ),
    },
    credit="Microsoft Research Asia; Levow, SIGHAN Bakeoff 2006",
    licence="none stated by the makers; these are third-party copies",
    knowledge=_CHINESE_KNOWLEDGE,
    knowledge_advice=_CHINESE_ADVICE,
    settings={**_CHINESE_BERT, "data.dev_share": 0.03, "data.seed": 13},
)

ENTITY_PRESETS = {
    "weibo": Preset(
        files=files_in(
            "ner/weibo",
            _WEIBO,
            train=(
                "weiboNER_2nd_conll.train",
                "4e8954c54ab33b0afc9a8abb85715c47422645cc6d1b49fdb24540f4a427e997",
            ),
            dev=(
                "weiboNER_2nd_conll.dev",
                "e72730d83aac680505280b6301c879b3ba470d29ac308979d48cdc58ee4907cc",
            ),
            test=(
                "weiboNER_2nd_conll.test",
                "faaf6c0ebde5348b935cfd5c89f0f22c9e0779d60667d8b5efbc647b6707d50e",
            ),
        ),
        credit="Peng and Dredze, EMNLP 2015; revised by He and Sun, arXiv:1611.04234",
        licence="annotations CC BY-SA 3.0; messages under Weibo's terms",
        knowledge=_CHINESE_KNOWLEDGE,
        knowledge_advice=_CHINESE_ADVICE,
        settings={
            **_CHINESE_BERT,
            **_ON_TWO_CORES,
            "train.epochs": 5,
            "jackknife.epochs": 3,
            "fusion.knowledge_pieces": 48,
            "fusion.swaps": 0,
        },
    ),
    "resume": Preset(
        files=files_in(
            "ner/resume",
            _RESUME,
            train=(
                "train.char.bmes",
                "93b9bb0be5dd4730121587f9dc1378de3fbbe55cba1c575edec271f822c27be7",
            ),
            dev=(
                "dev.char.bmes",
                "1b0d67153e6e8543e9444936ed1b107bd843078c282533898085e1a9aa293952",
            ),
            test=(
                "test.char.bmes",
                "c4a9f42622819a4b59f66e184d446ebfa89b2f1dbba06e11d70675e59fe7e79b",
            ),
        ),
        credit="Zhang and Yang, ACL 2018",
        licence="none stated",
        knowledge=_CHINESE_KNOWLEDGE,
        knowledge_advice=_CHINESE_ADVICE,
        settings={**_CHINESE_BERT, **_BRIEFLY, "fusion.swaps": 0},
    ),
    "msra": _MSRA,
    "msra-2k": replace(
        _MSRA,
        settings={
            **_MSRA.settings,
            **_BRIEFLY,
            "data.train_limit": 2000,
            "fusion.epochs": 1,
            "fusion.swaps": 0,
        },
    ),
    "wnut17": Preset(
        files=files_in(
            "ner/wnut17",
            _WNUT,
            train=(
                "wnut17train.conll",
                "731820e13f71af324c6b55a1575ec2ce59fbaa2a0806f8f0400b98d56cd6a7a5",
            ),
            dev=(
                "emerging.dev.conll",
                "e053b752b8155113ca66e7db08af5f2f5f43ab993694e4774f1ec5bad42312d8",
            ),
            test=(
                "emerging.test.annotated",
                "2aa79b764e56ec9264a1b30fdd9b70195bd00ff400b62edd8f399d5f13c178f0",
            ),
        ),
        credit="Derczynski, Nichols, van Erp and Limsopatham, W-NUT 2017",
        licence="CC BY 4.0",
        knowledge="kb/en/en_triples.csv.xz",
        knowledge_advice=ENGLISH_ADVICE,
        settings={"encoder.name": "google-bert/bert-base-uncased", **_BUDGET, **_BRIEFLY},
    ),
}
