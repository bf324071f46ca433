"""The same weights under other knowledge or rules."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from relook.errors import RelookError, warn
from relook.inference.folder import PRIOR, has_prior, read_model_manifest, write_model
from relook.inference.lists import ListedTypes
from relook.inference.name_prior import NamePrior
from relook.io import write_json
from relook.knowledge.folder import NAMES, open_source, read_manifest, write_manifest
from relook.knowledge.names.table import NameTable, holds_ids, warn_of_missing_types
from relook.knowledge.rules import Rule


def swap_knowledge(
    model: Path,
    out: Path,
    index: Path | None = None,
    rules: Sequence[Rule] | None = None,
    type_labels: Mapping[str, str] | None = None,
    *,
    follow: bool = False,
) -> None:
    """What is not given stays. With `follow`, it searches whatever the index's alias names."""
    manifest, has_names = read_model_manifest(model), has_prior(model / PRIOR)
    prior, names = model / PRIOR, (index or model) / NAMES
    if (index or type_labels) and not has_names:
        is_read = bool(index) and manifest.looks_up
        if not (is_read or holds_ids(names)):
            what = "looks nothing up, so other knowledge" if index else "marks no names, so a label"
            raise RelookError(f"{model} {what} would change nothing.")
        if not is_read:
            warn(f"{model} was not trained to read listed names, so this changes only its ids.")
    if index:
        (open_source if manifest.looks_up else read_manifest)(index)  # Refuses a damaged one.
        if has_names and not (index / NAMES).is_dir():
            raise RelookError(f"{index} has no table of names. Give the knowledge files instead.")
    if follow and not (index and read_manifest(index).alias):
        raise RelookError(f"{index} is not on a server, so it has no alias. Leave out --follow.")
    # The scores were those of the old knowledge and rules.
    card = {key: value for key, value in manifest.card.items() if key != "dev"}
    if index:  # The old samples may be names that have just been taken out.
        card["samples"] = NameTable(names).sample_titles() if names.is_dir() else []
    manifest = manifest.model_copy(update={"card": card})
    if rules is not None:
        manifest = manifest.model_copy(update={"rules": [rule.to_dict() for rule in rules]})
    if type_labels:
        if names.is_dir():
            warn_of_missing_types(NameTable(names), type_labels)
        if has_names and not manifest.lists_only:
            NamePrior.load(model / PRIOR).with_types(type_labels)  # Refuses a label that it lacks.
        linking = manifest.linking | {"type_labels": manifest.type_labels | dict(type_labels)}
        manifest = manifest.model_copy(update={"linking": linking})
    with TemporaryDirectory() as scratch:
        if manifest.lists_only:  # Other lists bring other labels.
            old, table = ListedTypes.load(prior), NameTable(names)
            listed = ListedTypes.of(table, old.units, old.types)
            labels = sorted(set(listed.labels(manifest.type_labels).values()))
            manifest = manifest.model_copy(update={"card": card | {"labels": labels}})
            write_json(prior := Path(scratch, PRIOR), listed.model_dump())
        write_model(
            out,
            manifest,
            base=model / "base",
            fusion=model / "fusion",
            index=index or model / "index",
            prior=prior,
            names=names,
        )
    if follow and manifest.looks_up and (knowledge := read_manifest(out / "index")).remote:
        remote = knowledge.remote.model_copy(update={"index": knowledge.alias})
        write_manifest(out / "index", knowledge.model_copy(update={"remote": remote}))
