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
_ROBERTA = {"encoder.name": "FacebookAI/roberta-base"}
_WEIBO = "hltcoe/golden-horse/7a73c08e45ed94312af4ef2d97cc35a47d029e99/data"
_RESUME = "jiesutd/LatticeLSTM/24d17f4270f11d2f75046789d8b67eaa2b907dce/ResumeNER"
_ECOMMERCE = "PhantomGrapes/MultiDigraphNER/b29aec76dc6edc4dd757ebd6d8c166df2c4b0630/data"
_BC5CDR = "patverga/bran/32378da8ac339393d9faa2ff2d50ccb3b379e9a2/data/cdr"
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
        settings={**_CHINESE_BERT, "train.epochs": 6, "train.average": True},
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
        settings={**_CHINESE_BERT, "train.average": True},
    ),
    "msra": _MSRA,
    "msra-2k": replace(
        _MSRA,
        settings={**_MSRA.settings, "train.average": True, "data.train_limit": 2000},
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
        settings={**_ROBERTA, **_BUDGET, "train.epochs": 5, "train.average": True},
    ),
    "ecommerce": Preset(
        files={
            "train": DataFile(
                "pairs/ecommerce/upstream/train.txt.bieos.xz",
                f"{_ECOMMERCE}/ecommerce/train.txt.bieos",
                "30be03f457769ae12905c2f53ce2ac2f7efbf191542edb5f824bc44812846e66",
            ),
            "dev": DataFile(
                "pairs/ecommerce/upstream/dev.txt.bieos",
                f"{_ECOMMERCE}/ecommerce/dev.txt.bieos",
                "f06a7aa0fc70eede6fc247adac2c4c4e803aebac81097c8089921329424c64ea",
            ),
            "test": DataFile(
                "pairs/ecommerce/upstream/test.txt.bieos",
                f"{_ECOMMERCE}/ecommerce/test.txt.bieos",
                "1ffe340955f04e03e0591d3c53e854ef1f9ea5c494d1209d8ad7647a3ac18f4c",
            ),
        },
        credit="Ding, Xie, Zhang, Lu, Li and Si, ACL 2019",
        licence="none stated",
        knowledge="pairs/ecommerce/knowledge.jsonl.xz",
        knowledge_advice="The corpus's own lists of brands and products are fetched with it.",
        settings={"encoder.name": "google-bert/bert-base-chinese"},
        lists={
            "品牌": files_in(
                "pairs/ecommerce/upstream",
                f"{_ECOMMERCE}/dics",
                brand1=(
                    "brand1.dic",
                    "670b81ce86488dac5055a33f6647ce7465195f79d4f2fa782bb3db437e66463d",
                ),
                brand2=(
                    "brand2.dic",
                    "22114c627b249a8ab52952dd6319d660406a1a6f4abfcca4f3b39e0a8594c13b",
                ),
                brand3=(
                    "brand3.dic",
                    "dc70a113f5aa518a923a73cae36f5ce887ab8d373b65a613bcd3ef473c7f9cfc",
                ),
                brand4=(
                    "brand4.dic",
                    "a4acf75a707f9c7aa331ce2c717b1dcc3317f5528622965383fc60b8c66b0dc1",
                ),
            ),
            "产品": files_in(
                "pairs/ecommerce/upstream",
                f"{_ECOMMERCE}/dics",
                product1=(
                    "product1.dic",
                    "d54bdf2ef6953d30f895fa43ddf0db122dabf5d54f7dd2d0dac868f93cf05659",
                ),
                product2=(
                    "product2.dic",
                    "64bfc81744904325d6af5baa040333724fd5de86c48d3614cf7b3fa621a4e31f",
                ),
                product3=(
                    "product3.dic",
                    "cc0a182aafa72db269bbfe5ed3908a47e4aad9472978c7bb5ff7049f79c6c400",
                ),
            ),
        },
    ),
    "bc5cdr": Preset(
        files=files_in(
            "pairs/bc5cdr/upstream",
            _BC5CDR,
            train=(
                "CDR_TrainingSet.PubTator.txt.gz",
                "7afcec134e3d4871e74b0398d92850d3c9ac94c0bdc780003f2d60184c012bd8",
            ),
            dev=(
                "CDR_DevelopmentSet.PubTator.txt.gz",
                "9e18d8e700168887a7919e62f67ac2ce2357e3f409a48ee992906abdd80fe3e5",
            ),
            test=(
                "CDR_TestSet.PubTator.txt.gz",
                "a3c48d5f35bdfce20c2371778abedc9fd24d1da092207072e5181ad53c8d0e2f",
            ),
        ),
        credit="Li et al., Database 2016",
        licence="public domain; this is a third-party copy",
        knowledge="pairs/bc5cdr/knowledge.jsonl.xz",
        knowledge_advice=(
            "Use the chemicals of MeSH (https://www.nlm.nih.gov/mesh) and the diseases of CTD's MEDIC "
            "(https://ctdbase.org), as tables with the columns name, id, type and synonyms."
        ),
        settings={**_ROBERTA, "train.epochs": 6},
    ),
}
