"""`params.yaml` as strict typed models. docs/settings.md explains each setting."""

import difflib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from relook.lines import line_error, read_lines


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError("should be a text encoding, such as utf-8 or gbk") from None
    return name


def _numbered_from_zero(folds: list[int]) -> list[int]:
    if len(folds) < 2 or folds != list(range(len(folds))):
        raise ValueError("should count from 0 and have two or more folds, such as [0, 1, 2]")
    return folds


Count = Annotated[int, Field(ge=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Rate = Annotated[float, Field(gt=0, lt=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Threshold = Annotated[float, Field(ge=0.01, lt=1)]
Encoding = Annotated[str, AfterValidator(_known_encoding)]
CorpusFormat = Literal[
    "auto",
    "columns",
    "canonical",
    "doccano",
    "label-studio",
    "brat",
    "spert",
    "aste",
    "cluener",
    "genia",
    "tokens",
]
OffsetUnit = Literal["auto", "code-points", "utf-16", "crlf-once", "utf-16-crlf-once"]
KnowledgeFormat = Literal["auto", "triples", "names", "jsonl"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class ReadingSettings(Section):
    """How to read a corpus."""

    encoding: Encoding = "utf-8"
    format: CorpusFormat = "auto"
    offsets: OffsetUnit = "auto"
    token_column: Count | None = None
    tag_column: Count | None = None
    tag_names: list[str] | None = None


class DataSettings(ReadingSettings):
    train: str
    dev: str | None = None
    test: str | None = None
    dev_share: Rate = 0.1
    train_limit: Count | None = None
    seed: Seed | None = None


class KnowledgeSettings(Section):
    files: list[str] = []
    format: KnowledgeFormat = "auto"
    encoding: Encoding = "utf-8"


class EncoderSettings(Section):
    name: str
    layers: Count | None = None
    window: Annotated[int, Field(ge=32)] = 256
    units: Literal["auto", "words", "characters"] = "auto"


class TrainSettings(Section):
    epochs: Count = 4
    batch_size: Count = 16
    learning_rate: Rate = 5e-5
    head_learning_rate: Rate = 1e-3
    warmup: Share = 0.1


class JackknifeSettings(Section):
    epochs: Count = 4
    checkpoints: Count = 3


class SampleSettings(Section):
    sampler: Literal["marginal", "top_k", "mc_dropout"] = "marginal"
    threshold: Threshold = 0.05
    paths: Annotated[int, Field(ge=2, le=64)] = 4
    passes: Annotated[int, Field(ge=1, le=64)] = 8
    overlap: Share = 0.5
    components: Literal["together", "separate"] = "together"
    uncertainty: bool = True


class RetrieveSettings(Section):
    hits: Annotated[int, Field(ge=1, le=100)] = 3


class FusionSettings(Section):
    epochs: Count = 3
    knowledge_pieces: Count = 96
    retrieval: bool = True
    label_embedding: bool = True
    alpha: Share = 0.1


class TuneSettings(Section):
    thresholds: Annotated[list[Threshold], Field(min_length=1)] = [0.02, 0.05, 0.1, 0.2, 0.3]
    blends: Annotated[list[Share], Field(min_length=1)] = [0.3, 0.5, 0.7, 1.0]


class TrackingSettings(Section):
    uri: str | None = None
    experiment: str = "relook"


class Settings(Section):
    task: Literal["tagger"] = "tagger"
    seed: Seed = 13
    folds: Annotated[list[int], AfterValidator(_numbered_from_zero)] = [0, 1, 2]
    data: DataSettings
    knowledge: KnowledgeSettings = KnowledgeSettings()
    encoder: EncoderSettings
    train: TrainSettings = TrainSettings()
    jackknife: JackknifeSettings = JackknifeSettings()
    sample: SampleSettings = SampleSettings()
    retrieve: RetrieveSettings = RetrieveSettings()
    fusion: FusionSettings = FusionSettings()
    tune: TuneSettings = TuneSettings()
    tracking: TrackingSettings = TrackingSettings()


def setting_name(template: str, key: str) -> str:
    """How the user spells a setting: `data.{}` in params.yaml, `--{}` on the command line."""
    return template.format(key.replace("_", "-") if template.startswith("--") else key)


def read_yaml(path: Path) -> Any:
    """YAML 1.2, as DVC reads it: `5e-5` is a number and a repeated key is an error."""
    text = "\n".join(line for _, line in read_lines(path, "utf-8", "your editor"))
    try:
        return YAML().load(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = f"not valid YAML ({getattr(error, 'problem', error)}). Correct it."
        raise line_error(path, mark.line + 1 if mark else 1, problem) from error


def read_settings(path: Path) -> Settings:
    written = read_yaml(path)
    try:
        return Settings.model_validate(written)
    except ValidationError as error:
        # A misspelt key also makes the right one missing; the misspelling is the cause.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        key = ".".join(map(str, fault["loc"])) or "the file"
        if fault["type"] == "extra_forbidden":
            problem = f"unknown setting {key}. Did you mean {_nearest_key(key)}?"
        elif fault["type"] == "missing":
            problem = f"{key} is missing. Add it."
        elif fault["type"] == "model_type":
            problem = f"{key} should hold settings, as indented `name: value` lines."
        else:
            expected = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
            problem = f"{key} is {fault['input']!r}: {expected}."
        raise line_error(path, _line_of(written, fault["loc"]), problem) from error


def setting_keys(section: type[Section] = Settings) -> list[str]:
    """Every dotted key, sections included."""
    keys = []
    for name, field in section.model_fields.items():
        keys.append(name)
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            keys += [f"{name}.{key}" for key in setting_keys(field.annotation)]
    return keys


def _nearest_key(key: str) -> str:
    return difflib.get_close_matches(key.lower(), setting_keys(), n=1, cutoff=0)[0]


def _line_of(node: Any, location: tuple[int | str, ...]) -> int:
    line = 0
    for key in location:
        if not isinstance(node, dict) or key not in dict(node.non_merged_items()):  # type: ignore[attr-defined]
            break
        line, node = node.lc.key(key)[0], node[key]  # type: ignore[attr-defined]
    return line + 1
