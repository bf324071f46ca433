"""Public corpora of relations and sentiment triplets."""

from typing import Any

from relook.pipeline.presets.preset import ENGLISH_ADVICE, DataFile, Preset, files_in

# Pointers need more epochs than tags do.
SPAN_SETTINGS = {"task": "span", "train.epochs": 10, "jackknife.epochs": 8, "fusion.epochs": 6}

_ASTE = (
    "xuuuluuu/SemEval-Triplet-data/d0df6600b259b6114de23cc5047c7e776cd89750/ASTE-Data-V2-EMNLP2020"
)
_PFN = "Coopercoppers/PFN/6173b3e6b048d1307766ee5d2f8178b30d6675b2/data"


def _preset(files: dict[str, DataFile], credit: str, settings: dict[str, Any]) -> Preset:
    """With no knowledge and no folds, which is FSUIE's one-stage model."""
    one_stage = {
        **SPAN_SETTINGS,
        "folds": [],
        "encoder.name": "FacebookAI/roberta-base",
        "train.epochs": 8,
        "train.average": True,
    }
    return Preset(files, credit, "none stated", None, ENGLISH_ADVICE, one_stage | settings)


def _sentiment(name: str, **digests: str) -> Preset:
    splits = {split: (f"{split}_triplets.txt", digest) for split, digest in digests.items()}
    return _preset(
        files_in(f"aste/{name}", f"{_ASTE}/{name}", **splits),
        "Xu, Li, Lu and Bing, EMNLP 2020; Peng et al., AAAI 2020; Fan et al., NAACL 2019; "
        "Pontiki et al., SemEval 2014 to 2016",
        {
            "span.prompts": {"POS": "positive", "NEG": "negative", "NEU": "neutral"},
            "train.epochs": 12,
        },
    )


def _spert_files(name: str, **digests: str) -> dict[str, DataFile]:
    return {
        split: DataFile(
            f"re/{name}/{name}_{split}.json", f"{_PFN}/{name.upper()}/{split}_triples.json", digest
        )
        for split, digest in digests.items()
    }


RELATION_PRESETS = {
    "14lap": _sentiment(
        "14lap",
        train="512ea143794332967b346d76791bba10e0c10c5d20d8e1fa8f6534c2069f9b7c",
        dev="0adbf20fc75284d5d49523f56ec368d94a9da305e87411e0c627d12cd4510bc0",
        test="413a3f655409af25bcb03a9499709925349fff3edbc3a7ca95fc6cdf788eeb92",
    ),
    "14res": _sentiment(
        "14res",
        train="feec35b67e697ad6908f14e8579fc3a025714485976784db0bf4018ddb32e97e",
        dev="80a7a26e642df87db2c9ae7e1173827cb718c2ff88f11614f5c652163b1d62d1",
        test="e3dcc31f520bc2e654fc6b2c588bb3e0c7f0f24b93a56dc585a3079480d871a5",
    ),
    "15res": _sentiment(
        "15res",
        train="11c5abe1de8ad284a8d06596a8be45674e0ec153beb161b8378f88f61bf2b5db",
        dev="14b900f7fa7327c479091d3905c3706c72f35f8af825dc2e114da64cf9f8d270",
        test="1079183e82e91cb2e6c93e79826c47230bca9152631fff5c37bac450062c0153",
    ),
    "16res": _sentiment(
        "16res",
        train="6cbbd94268889e751422776f3558212650e633e3c39366cc33b5a5785fd310a4",
        dev="c3a6bf12a879c947842964725a4e387ba85619bfc8e5ed8a889ebe87e9784594",
        test="de842428dc8bc11a4eee87b0ba382b0a59ef37b973a92829759caa8664208630",
    ),
    "ade": _preset(
        files_in(
            "re/ade",
            f"{_PFN}/ADE/raw",
            train=(
                "ade_split_0_train.json",
                "6624ac4d015c75f551aa15a43bd05e268082d98297d18269662737f7df358365",
            ),
            test=(
                "ade_split_0_test.json",
                "6d6a3584d3876a35854ef703f7a7059363599ad7ed3ab9c3e6e449ae8a252e9a",
            ),
        ),
        "Gurulingappa et al., J. Biomed. Inform. 2012; folds by Eberts and Ulges, ECAI 2020",
        {"data.seed": 13, "train.epochs": 6},
    ),
    "conll04": _preset(
        _spert_files(
            "conll04",
            train="65c52d5b6134c72c44277c74c5ecb354bf33aa352fc7b856edf6bda0bb436eea",
            dev="3965a5110a79671fb74a78c0fd0113c4da6583c3833bd418c1ca414bb491e010",
            test="347f45cf181b5641d2373248a1af0592954415234f72536835dde1df1b504556",
        ),
        "Roth and Yih, CoNLL 2004; split by Gupta et al., COLING 2016; Eberts and Ulges, ECAI 2020",
        {
            "encoder.units": "tokens",  # A full stop with no space before it is in the entity.
            "span.subject_floor": 0.005,
            "span.mark_objects": True,
            "span.prompts": {
                "Peop": "person",
                "Org": "organization",
                "Loc": "location",
                "Other": "other",
                "Work_For": "works for",
                "Live_In": "lives in",
                "Kill": "killed",
                "OrgBased_In": "based in",
                "Located_In": "located in",
            },
        },
    ),
    "scierc": _preset(
        _spert_files(
            "scierc",
            train="40879beb794a2d947c60f4e7e936c269b5f35ce516e9e155cbff1feea0c3e8da",
            dev="77506c1a9d9e6a3f596fdce937a1d80679c24df75a8b7cb836737c2a43ff0ec0",
            test="ecc88eca58a88cf2087aaa996dada9edad433c3c2f3f8f5be93625b098c20703",
        ),
        "Luan, He, Ostendorf and Hajishirzi, EMNLP 2018; Eberts and Ulges, ECAI 2020",
        {"span.prompts": {"OtherScientificTerm": "term"}},
    ),
}
