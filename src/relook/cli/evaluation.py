"""`relook evaluate`: a saved model's scores on any labelled corpus."""

from pathlib import Path
from typing import Annotated

import typer

import relook
from relook.chunks import size_problem
from relook.cli import options
from relook.document import Document
from relook.errors import RelookError, warn
from relook.io import replacing_file, to_json
from relook.settings import ReadingSettings


@options.with_reading
def evaluate(
    model: Annotated[str, typer.Argument(help="A model folder, or models:/NAME@ALIAS.")],
    corpus: Path,
    against: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Another model to compare it with.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, as `score` does.")] = False,
    report: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Also write a page with the texts.")
    ] = None,
    *,
    reading: ReadingSettings,
) -> None:
    """Score a model on a labelled corpus, by label."""
    from relook.corpus.reader import read_corpus
    from relook.pipeline.mlflow.download import model_folder

    gold = read_corpus(corpus, reading, "--{}").documents
    if not any(document.entities for document in gold):
        raise RelookError(f"{corpus} has no entities to score against. Give a labelled corpus.")
    if report and report.exists() and report.samefile(corpus):
        raise RelookError(f"--report would overwrite {corpus}. Name another file.")
    folders = [(name, model_folder(name)) for name in (model, against) if name is not None]

    from relook.analysis.evaluation import differences, gains, scores
    from relook.display.evaluation import evaluation_page, evaluation_text

    ours, *others = (_predictions(name, folder, corpus, gold) for name, folder in folders)
    figures, answers = scores(gold, ours), {"Gold": gold, "Model": ours}
    # Alone, a model is set against the right answers, from which it differs by its errors.
    texts = differences(gold, ours, others[0] if others else gold)
    for theirs in others:
        answers["Other"] = theirs
        figures["against"] = scores(gold, theirs)
        figures |= {"gain": gains(gold, ours, theirs), "differences": texts}
    # Printing comes last: a reader that leaves, such as `head`, ends the command.
    if report:
        names = {"model": model, "corpus": str(corpus), "against": against or ""}
        with replacing_file(report) as draft:
            draft.write_text(evaluation_page(figures, names, texts, answers), encoding="utf-8")
    print(to_json(figures, indent=2) if as_json else evaluation_text(figures))


def _predictions(name: str, folder: Path, corpus: Path, gold: list[Document]) -> list[Document]:
    from relook.analysis.evaluation import predict_corpus

    model = relook.load(folder)
    for number, document in enumerate(gold, 1):
        if problem := size_problem(document.text, model.max_characters):
            raise RelookError(f"{corpus}, record {number}: {problem}")
    labels = {e.label for d in gold for e in d.entities} | {
        r.label for d in gold for r in d.relations
    }
    if unknown := sorted(labels - {*model.labels, *model.relation_labels}):
        warn(f"{name} does not know {', '.join(unknown)} of {corpus}, so these count as missed.")
    return predict_corpus(model, gold, "evaluate")
