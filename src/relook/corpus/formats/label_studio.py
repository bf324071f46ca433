"""Label Studio's JSON and JSON-MIN exports."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from pydantic import AliasChoices, BaseModel, Field

from relook.corpus.annotations import Mention, Record, Remarks, fits_quote, link_by_id
from relook.document import Relation
from relook.errors import RelookError
from relook.json_lines import Placed, as_shape

_UNFINISHED = "a task that was skipped or never submitted is left out."
_SEVERAL = "a task has several annotations. The ground truth is read, or else the newest."
_MINIMAL = "JSON-MIN holds no relations. If the project has any, export JSON."
_BOOKKEEPING = {"created_at", "updated_at", "annotator", "id"}


class _Region(BaseModel):
    start: int
    end: int
    text: str | None = None
    labels: list[str] = []
    taxonomy: list[list[str]] = []

    def mentions(self) -> list[Mention]:
        labels = self.labels or ["/".join(branch) for branch in self.taxonomy]
        return [Mention(self.start, self.end, label, self.text) for label in labels]


class _Result(BaseModel):
    type: str
    id: str | int = ""
    value: dict[str, Any] = {}
    to_name: str = ""
    from_id: str | int = ""
    to_id: str | int = ""
    direction: str = "right"
    labels: list[str] | None = None


class _Annotation(BaseModel):
    id: int | str | None = None
    result: list[_Result]
    was_cancelled: bool = Field(False, validation_alias=AliasChoices("was_cancelled", "skipped"))
    ground_truth: bool = False


class _Task(BaseModel):
    """In JSON-MIN, the data and the regions are the extra keys."""

    id: int | str | None = None
    annotation_id: int | str | None = None
    data: Any = None
    annotations: list[_Annotation] = Field(
        [], validation_alias=AliasChoices("annotations", "completions")
    )


class _Labelled(NamedTuple):
    place: str
    fields: dict[str, Any]
    mentions: list[Mention]
    relations: list[Relation]


def read_label_studio(values: Iterable[Placed], remarks: Remarks) -> Iterator[Record]:
    tasks: dict[Any, _Labelled] = {}
    newest: dict[Any, int] = {}
    for place, value in values:
        task = as_shape(_Task, value, place)
        is_full = isinstance(task.data, dict)
        labelled = _full(task, place, remarks) if is_full else _minimal(value, place)
        key = place if is_full or task.id is None else task.id  # JSON-MIN has a row an annotation.
        if labelled is None:
            remarks.add(place, _UNFINISHED)
            continue
        if not is_full and not tasks:
            remarks.add(place, _MINIMAL)
        if key in tasks:
            remarks.add(place, _SEVERAL)
        if key not in tasks or _serial(task.annotation_id) > newest[key]:
            tasks[key], newest[key] = labelled, _serial(task.annotation_id)
    name = _text_field(list(tasks.values()))
    for place, fields, mentions, relations in tasks.values():
        if not isinstance(fields.get(name), str):
            raise RelookError(f"{place}: the task has no text in its field `{name}`. Add it.")
        for mention in mentions:
            if not fits_quote(fields[name], mention):
                texts = {key: text for key, text in fields.items() if isinstance(text, str)}
                holders = [key for key, text in texts.items() if fits_quote(text, mention)]
                if holders and str(mention.quote) not in fields[name]:
                    _check_one_field([name, holders[0]], place)
        yield Record(place, fields[name], mentions, relations)


def _serial(annotation_id: int | str | None) -> int:
    """A newer annotation has a higher one."""
    return annotation_id if isinstance(annotation_id, int) else 0


def _check_one_field(names: Iterable[str], place: str) -> None:
    if len(fields := list(dict.fromkeys(names))) > 1:
        raise RelookError(
            f"{place}: spans are marked on several text fields, {' and '.join(fields)}. "
            "Label one field in a project."
        )


def _full(task: _Task, place: str, remarks: Remarks) -> _Labelled | None:
    submitted = [annotation for annotation in task.annotations if not annotation.was_cancelled]
    if not submitted:
        return None
    if len(submitted) > 1:
        remarks.add(place, _SEVERAL)
    results = sorted(submitted, key=lambda one: (one.ground_truth, _serial(one.id)))[-1].result
    if any(result.type in ("hypertextlabels", "paragraphlabels") for result in results):
        raise RelookError(f"{place}: spans are marked on HTML or paragraphs. Label plain text.")
    # A region's notes and choices are further results with its id. Its labels come first.
    regions = sorted((r for r in results if "start" in r.value), key=lambda r: r.type != "labels")
    _check_one_field((region.to_name for region in regions if region.to_name), place)
    mentions: list[Mention] = []
    numbers: dict[str | int, int] = {}
    for region in regions:
        if region.type != "labels" and region.id in numbers:
            continue
        marked = (
            as_shape(_Region, region.value, place).mentions()
            if region.type in ("labels", "taxonomy")
            else []
        )
        if marked:
            numbers.setdefault(region.id, len(mentions))
            mentions += marked
        else:
            remarks.add(place, "a span with no label is left out.")
    links = [link for result in results if result.type == "relation" for link in _links(result)]
    return _Labelled(place, task.data, mentions, link_by_id(links, numbers, place))


def _links(result: _Result) -> Iterator[tuple[str, str | int, str | int, str]]:
    for label in result.labels or ["related"]:
        if result.direction != "left":
            yield label, result.from_id, result.to_id, label
        if result.direction != "right":
            yield label, result.to_id, result.from_id, label


def _minimal(task: dict[str, Any], place: str) -> _Labelled | None:
    mentions = [
        mention
        for field in task.values()
        if isinstance(field, list)
        for item in field
        if isinstance(item, dict) and "start" in item
        for mention in as_shape(_Region, item, place).mentions()
    ]
    return _Labelled(place, task, mentions, []) if mentions or task.get("annotation_id") else None


def _text_field(tasks: Sequence[_Labelled]) -> str:
    """An export does not say which field was labelled. It is the one that holds the quotes."""
    evidence = Counter[str]()
    for _, fields, mentions, _ in tasks:
        for name, text in fields.items():
            if isinstance(text, str) and name not in _BOOKKEEPING:
                quotes = ((m.quote, text[m.start : m.end]) for m in mentions[:5] if m.quote)
                evidence[name] += sum((q in text) + (q == covered) for q, covered in quotes)
    return max(evidence, key=lambda name: (evidence[name], name == "text"), default="text")
