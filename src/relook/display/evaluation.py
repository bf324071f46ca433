"""What `relook evaluate` shows, in the terminal and as a page."""

from collections.abc import Iterator
from typing import Any

from rich.cells import cell_len

from relook.display.markup import render
from relook.document import Document

_TEXTS_IN_TERMINAL, _LINES_A_TEXT, _LINE_CHARACTERS = 10, 6, 200
_TEXTS_ON_PAGE = 500
_ABSENT = {"gold": 0, "precision": 0, "recall": 0, "f1": 0}

Table = list[list[str]]


def evaluation_text(figures: dict[str, Any]) -> str:
    blocks = ["\n".join(_aligned(table)) for table in _tables(figures)]
    if "differences" in figures:
        texts = figures["differences"]
        blocks.append(
            "\n".join([*_verdicts(figures), f"The models differ on {len(texts):,} texts."])
        )
        blocks += ["\n".join(map(_one_line, _story(text))) for text in texts[:_TEXTS_IN_TERMINAL]]
        if len(texts) > _TEXTS_IN_TERMINAL:
            blocks.append(f"Those are the {_TEXTS_IN_TERMINAL} worst. --json lists them all.")
    return "\n\n".join(blocks)


def evaluation_page(
    figures: dict[str, Any],
    names: dict[str, str],
    texts: list[dict[str, Any]],
    answers: dict[str, list[Document]],
) -> str:
    """`texts` are those to show, and `answers` has all documents under each heading."""
    return render(
        "evaluation.html",
        figures["entities"]["labels"],
        names=names,
        tables=list(_tables(figures)),
        verdicts=list(_verdicts(figures)),
        texts=texts[:_TEXTS_ON_PAGE],
        total=len(texts),
        answers=answers,
    )


def _tables(figures: dict[str, Any]) -> Iterator[Table]:
    for kind in ("entities", "relations", "links"):
        if kind in figures and (kind != "relations" or figures[kind]["gold"]):
            sides = [side[kind] for side in (figures, figures.get("against")) if side]
            labels = sorted({label for side in sides for label in side.get("labels", ())})
            head = [kind.title(), "Gold", "Precision", "Recall", "F1"]
            yield [
                head + ["Other F1", "Change"] * (len(sides) - 1),
                *(
                    _row(label, *(s["labels"].get(label, _ABSENT) for s in sides))
                    for label in labels
                ),
                _row("All" if kind != "links" else "On found mentions", *sides),
            ]


def _row(title: str, ours: dict[str, Any], theirs: dict[str, Any] | None = None) -> list[str]:
    shares = [f"{100 * ours[key]:.1f}" for key in ("precision", "recall", "f1")]
    if theirs:
        shares += [f"{100 * theirs['f1']:.1f}", f"{100 * (ours['f1'] - theirs['f1']):+z.1f}"]
    return [title, f"{ours['gold']:,}", *shares]


def _verdicts(figures: dict[str, Any]) -> Iterator[str]:
    for kind, gain in figures.get("gain", {}).items():
        f1, low, high = (f"{100 * gain[key]:+z.1f}" for key in ("f1", "low", "high"))
        if gain["low"] <= 0 <= gain["high"]:
            meaning = "These texts do not show which model is better."
        else:
            meaning = f"The model is {'better' if gain['low'] > 0 else 'worse'} than the other."
        yield f"{kind.title()}: {f1} F1, with a 95% interval from {low} to {high}. {meaning}"


def _aligned(table: Table) -> Iterator[str]:
    titles = [_one_line(row[0]) for row in table]
    width = max(map(cell_len, titles))  # A Chinese character takes two columns.
    for title, (_, *cells) in zip(titles, table, strict=True):
        yield title + " " * (width - cell_len(title)) + "".join(f"{cell:>11}" for cell in cells)


def _story(text: dict[str, Any]) -> list[str]:
    lines = [*(f"  - {c}" for c in text["worse"]), *(f"  + {c}" for c in text["better"])]
    more = [f"  and {len(lines) - _LINES_A_TEXT:,} more"] if len(lines) > _LINES_A_TEXT else []
    return [f"Record {text['record']}: {text['text']}", *lines[:_LINES_A_TEXT], *more]


def _one_line(text: str) -> str:
    """A terminal would obey the control characters in users' text."""
    shown = "".join(c if c.isprintable() else " " for c in text[:_LINE_CHARACTERS])
    return shown + "…" * (len(text) > _LINE_CHARACTERS)
