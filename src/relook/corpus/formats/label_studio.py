"""Label Studio's JSON and JSON-MIN exports."""

from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import AliasChoices, BaseModel, Field

from relook.corpus.records import Mention, Record, Remarks, link_by_id
from relook.errors import RelookError
from relook.json_lines import Placed, as_shape

_UNFINISHED = "a task that was skipped or never submitted is left out."
_SEVERAL = "a task has several annotations. The ground truth is read, or else the last."
_BOOKKEEPING = {"created_at", "updated_at", "annotator", "id"}


class _Region(BaseModel):
    start: int
    end: int
    labels: list[str] = Field(min_length=1)
    text: str | None = None

    def mentions(self) -> list[Mention]:
        return [Mention(self.start, self.end, label, self.text) for label in self.labels]


class _Result(BaseModel):
    type: str
    id: str | int = ""
    to_name: str = "text"
    value: Any = None
    from_id: str | int = ""
    to_id: str | int = ""
    direction: str = "right"
    labels: list[str] | None = None


class _Annotation(BaseModel):
    result: list[_Result]
    was_cancelled: bool = Field(False, validation_alias=AliasChoices("was_cancelled", "skipped"))
    ground_truth: bool = False


class _Task(BaseModel):
    data: dict[str, Any]
    annotations: list[_Annotation] = Field(
        [], validation_alias=AliasChoices("annotations", "completions")
    )


class _MinimalTask(BaseModel, extra="allow"):
    id: int | str | None = None


def read_label_studio(values: Iterable[Placed], remarks: Remarks) -> Iterator[Record]:
    minimal: dict[Any, Record] = {}
    for place, value in values:
        if isinstance(value, dict) and isinstance(value.get("data"), dict):
            record = _full_task(as_shape(_Task, value, place), place, remarks)
            yield from [record] if record else []
            continue
        # JSON-MIN repeats a task for each of its annotations.
        task = as_shape(_MinimalTask, value, place)
        record = _minimal_task(value, place, remarks)
        if record and task.id in minimal:
            remarks.add(place, _SEVERAL)
        if record:
            minimal[place if task.id is None else task.id] = record
    yield from minimal.values()


def _full_task(task: _Task, place: str, remarks: Remarks) -> Record | None:
    submitted = [annotation for annotation in task.annotations if not annotation.was_cancelled]
    if not submitted:
        remarks.add(place, _UNFINISHED)
        return None
    if len(submitted) > 1:
        remarks.add(place, _SEVERAL)
    results = sorted(submitted, key=lambda annotation: annotation.ground_truth)[-1].result
    regions = [result for result in results if result.type == "labels"]
    if any(result.type in ("hypertextlabels", "paragraphlabels") for result in results):
        raise RelookError(f"{place}: spans are marked on HTML or paragraphs. Label plain text.")
    mentions: list[Mention] = []
    numbers: dict[str | int, int] = {}
    for region in regions:
        numbers.setdefault(region.id, len(mentions))
        mentions += as_shape(_Region, region.value, place).mentions()
    links = [link for result in results if result.type == "relation" for link in _links(result)]
    text = _find_text(task.data, regions[0].to_name if regions else "text", place)
    return Record(place, text, mentions, link_by_id(links, numbers, place))


def _links(result: _Result) -> Iterator[tuple[str, str | int, str | int, str]]:
    for label in result.labels or ["related"]:
        if result.direction != "left":
            yield label, result.from_id, result.to_id, label
        if result.direction != "right":
            yield label, result.to_id, result.from_id, label


def _minimal_task(task: dict[str, Any], place: str, remarks: Remarks) -> Record | None:
    regions = [
        as_shape(_Region, item, place)
        for field in task.values()
        if isinstance(field, list)
        for item in field
        if isinstance(item, dict) and "start" in item
    ]
    if not regions and not task.get("annotation_id"):
        remarks.add(place, _UNFINISHED)
        return None
    mentions = [mention for region in regions for mention in region.mentions()]
    return Record(place, _find_text(task, "text", place), mentions)


def _find_text(data: dict[str, Any], name: str, place: str) -> str:
    texts = {k: v for k, v in data.items() if isinstance(v, str) and k not in _BOOKKEEPING}
    for key in (name, "text", *(texts if len(texts) == 1 else ())):
        if key in texts:
            return texts[key]
    raise RelookError(
        f"{place}: cannot tell which field is the text (found: {', '.join(texts) or 'none'}). "
        "Name it `text`."
    )
