"""`params.yaml` as strict typed models. docs/settings.md explains each setting."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError("should be a text encoding, such as utf-8 or gbk") from None
    return name


def _numbered_from_zero(folds: list[int]) -> list[int]:
    if len(folds) == 1 or folds != list(range(len(folds))):
        raise ValueError(
            "should count from 0 and have two or more folds, such as [0, 1, 2], or none"
        )
    return folds


def _without_password(address: str) -> str:
    if re.search(r"//[^/]*:.*@|password=", address, re.IGNORECASE):
        raise ValueError(
            "holds a password, which would reach logs and lock files. Put it in the environment"
        )
    return address


def _web_address(address: str) -> str:
    if not re.fullmatch(r"(?i)https?://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/[^\s?#]*)?", address):
        raise ValueError("should be a plain address, such as http://127.0.0.1:9200")
    parts = urlsplit(address)
    parts.port  # noqa: B018 - refuses a port over 65535
    return parts.geturl().rstrip("/")


Count = Annotated[int, Field(ge=1)]
Swaps = Annotated[int, Field(ge=0, le=100)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Rate = Annotated[float, Field(gt=0, lt=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Threshold = Annotated[float, Field(ge=0.01, lt=1)]
Encoding = Annotated[str, AfterValidator(_known_encoding)]
Address = Annotated[str, AfterValidator(_without_password)]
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
    "spacy",
    "prodigy",
    "duie",
    "cmeee",
    "gliner",
    "pubtator",
]
OffsetUnit = Literal["auto", "code-points", "utf-16", "crlf-once", "utf-16-crlf-once", "graphemes"]
KeepOrDrop = Literal["auto", "keep", "drop"]
KnowledgeFormat = Literal["auto", "triples", "names", "jsonl"]
Task = Literal["tagger", "span"]
Precision = Literal["auto", "fp32", "int8"]
SourceKind = Literal["embedded", "elasticsearch", "opensearch", "web"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


class ReadingSettings(Section):
    """How to read a corpus."""

    encoding: Encoding = "utf-8"
    format: CorpusFormat = "auto"
    offsets: OffsetUnit = "auto"
    token_column: Count | None = None
    tag_column: Count | None = None
    tag_names: list[str] | None = None
    empty_texts: KeepOrDrop = "auto"
    unchanged_guesses: KeepOrDrop = "auto"


class DataSettings(ReadingSettings):
    train: str | Annotated[list[str], Field(min_length=1)] | None
    dev: str | None = None
    test: str | None = None
    unlabelled: list[str] = []
    dev_share: Rate = 0.1
    train_limit: Count | None = None
    fraction: Annotated[float, Field(gt=0, le=1)] = 1.0
    seed: Seed | None = None

    @property
    def train_files(self) -> list[str]:
        return [self.train] if isinstance(self.train, str) else self.train or []


class SourceSettings(Section):
    """Where look-ups go."""

    source: SourceKind = "embedded"
    url: Annotated[Address, AfterValidator(_web_address)] | None = None
    index: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_.-]*$", max_length=200)] = "relook"

    @property
    def is_server(self) -> bool:
        return self.source in ("elasticsearch", "opensearch")

    @model_validator(mode="after")
    def _has_its_address(self) -> Self:
        if self.source != "embedded" and not self.url:
            raise ValueError(f"has the source {self.source} and no url. Add its address")
        if self.source == "embedded" and self.url:
            raise ValueError("has a url, which the embedded source would ignore. Set the source")
        return self


class ColumnSettings(Section):
    """Which column of a table means what: its heading, or its number from 1."""

    name: str | Count | None = None
    id: str | Count | None = None
    type: str | Count | None = None
    aliases: str | Count | list[str | Count] | None = None
    ignore: list[str | Count] = []


class KnowledgeSettings(SourceSettings):
    files: list[str] = []
    format: KnowledgeFormat = "auto"
    encoding: Encoding = "utf-8"
    columns: ColumnSettings = ColumnSettings()
    labels: dict[str, str] = {}

    @model_validator(mode="after")
    def _reads_its_files(self) -> Self:
        if self.source == "web" and self.files:
            raise ValueError("has files, which the web source would ignore. Take them out")
        return self


class NameSettings(Section):
    match: bool = True
    control: bool = True


class RuleSettings(Section):
    files: list[str] = []


class EncoderSettings(Section):
    name: str
    revision: str | None = None
    layers: Count | None = None
    window: Annotated[int, Field(ge=32)] = 256
    units: Literal["auto", "words", "characters", "tokens"] = "auto"


class SpanSettings(Section):
    prompts: dict[str, Annotated[str, Field(pattern=r"\S")]] = {}
    ask: Literal["together", "separately"] = "together"
    subject_floor: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    mark_objects: bool = False
    max_length: Annotated[int, Field(ge=1, le=128)] = 32
    fuzzy_loss: bool = True
    sigma: Annotated[float, Field(gt=0, le=100)] = 0.5
    step: Annotated[float, Field(gt=0, le=100)] = 0.3
    threshold: Share = 0.3
    loss_weight: Annotated[float, Field(ge=0, le=100)] = 0.01
    loss_sides: Literal["both", "start"] = "both"
    fuzzy_attention: bool = True
    heads: Annotated[int, Field(ge=1, le=64)] = 8
    max_span: Annotated[int, Field(ge=1, le=512)] = 30
    ramp: Annotated[int, Field(ge=2)] = 32
    mask: Literal["linear", "hard", "gaussian"] = "linear"
    attention_sides: Literal["left", "both"] = "left"


class TrainSettings(Section):
    epochs: Count = 4
    batch_size: Count = 16
    learning_rate: Rate = 5e-5
    head_learning_rate: Rate = 1e-3
    warmup: Share = 0.1
    average: bool = False
    self_training: bool = True


class FastSettings(Section):
    layers: Count = 3
    epochs: Count = 4
    learning_rate: Rate = 1e-4
    swaps: Swaps = 4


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
    swaps: Swaps = 0


class TuneSettings(Section):
    thresholds: Annotated[list[Threshold], Field(min_length=1)] = [0.02, 0.05, 0.1, 0.2, 0.3]
    blends: Annotated[list[Share], Field(min_length=1)] = [0.3, 0.5, 0.7, 1.0]
    scorer: bool = True
    max_lookup_rate: Share = 1.0
    min_precision: Share = 0.0
    max_f1_loss: Share = 0.005
    context: Count = 16


class PackageSettings(Section):
    precision: Precision = "auto"


class TrackingSettings(Section):
    uri: Address | None = None
    experiment: str = "relook"
    model: Annotated[str, Field(pattern=r"^[\w.-]+$")] | None = "relook"


class Settings(Section):
    task: Task = "tagger"
    profile: Literal["full", "fast"] = "full"
    seed: Seed = 13
    folds: Annotated[list[int], AfterValidator(_numbered_from_zero)] = [0, 1, 2]
    data: DataSettings
    knowledge: KnowledgeSettings = KnowledgeSettings()
    names: NameSettings = NameSettings()
    rules: RuleSettings = RuleSettings()
    encoder: EncoderSettings
    span: SpanSettings = SpanSettings()
    train: TrainSettings = TrainSettings()
    fast: FastSettings = FastSettings()
    jackknife: JackknifeSettings = JackknifeSettings()
    sample: SampleSettings = SampleSettings()
    retrieve: RetrieveSettings = RetrieveSettings()
    fusion: FusionSettings = FusionSettings()
    tune: TuneSettings = TuneSettings()
    package: PackageSettings = PackageSettings()
    tracking: TrackingSettings = TrackingSettings()

    @property
    def lists_only(self) -> bool:
        """With no labelled text to train on, the model is the lists and rules alone."""
        return self.data.train is None

    @property
    def uses_names(self) -> bool:
        return self.names.match and self.fusion.retrieval and bool(self.knowledge.files)

    @property
    def span_in_use(self) -> SpanSettings | None:
        return self.span if self.task == "span" else None

    @field_validator("sample")
    @classmethod
    def _suits_the_task(cls, sample: SampleSettings, info: ValidationInfo) -> SampleSettings:
        if info.data.get("task") == "span" and sample.sampler != "marginal":
            raise ValueError(
                f"has the sampler {sample.sampler}, which is the tagger's. Use marginal"
            )
        return sample

    @field_validator("package")
    @classmethod
    def _suits_the_sampler(cls, package: PackageSettings, info: ValidationInfo) -> PackageSettings:
        sample = info.data.get("sample")
        if package.precision == "int8" and sample and sample.sampler == "mc_dropout":
            raise ValueError("has the precision int8, which has no dropout to sample. Use auto")
        return package
