"""A model folder to an Extractor."""

import ctypes
import platform
import sys
from collections.abc import Mapping
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import cast

from relook.distribution import INSTALL_FULL, naming_missing_packages
from relook.errors import RelookError
from relook.inference.extractor import Extractor
from relook.inference.folder import (
    PRIOR,
    Manifest,
    check_sums,
    has_prior,
    manifest_checksum,
    read_model_manifest,
)
from relook.inference.linking import Linker
from relook.inference.lists import ListedTypes, Lists
from relook.inference.name_prior import NamePrior
from relook.inference.names import Names
from relook.inference.second_look import SecondLook
from relook.knowledge.folder import NAMES, open_source
from relook.knowledge.names.table import NameTable
from relook.knowledge.rules import Rule, Rules
from relook.models.families import INT8_FILE, WEIGHTS_FILE, Arithmetic, load_model
from relook.models.model import Model


def load_extractor(folder: Path, arithmetic: Arithmetic | None = None) -> Extractor:
    """By default, in the quickest arithmetic that the folder and this machine allow."""
    manifest, checksum = read_model_manifest(folder), manifest_checksum(folder)
    rules = Rules([Rule(**rule) for rule in manifest.rules]) if manifest.rules else None
    if manifest.lists_only:
        check_sums(folder, manifest)
        lists = Lists(
            NameTable(folder / NAMES), ListedTypes.load(folder / PRIOR), manifest.type_labels
        )
        return Extractor(
            first=cast(Model, lists),
            rules=rules,
            linker=Linker(lists.table, manifest.linking),
            card=manifest.card,
            folder=folder.resolve(),
            checksum=checksum,
        )
    arithmetic = arithmetic or _quickest(manifest, folder)
    is_exported = arithmetic == "int8" and manifest.task == "tagger"
    unread = WEIGHTS_FILE if is_exported else None if arithmetic == "int8" else INT8_FILE
    check_sums(folder, manifest, but=unread)

    def model(name: str, *, second_look: bool = False) -> Model:
        return load_model(folder / name, arithmetic, second_look=second_look)

    knowledge = open_source(folder / "index") if manifest.looks_up else None
    has_table = (folder / NAMES).is_dir()
    second, names = None, open_names(folder / NAMES, folder / PRIOR, manifest.type_labels)
    table = names.table if names else NameTable(folder / NAMES) if has_table else None
    if manifest.blend and manifest.second_look == "base":
        second = SecondLook.by_base(model("fusion"), manifest.context)
    elif manifest.blend:
        fusion = model("fusion", second_look=True)
        second = SecondLook(fusion, knowledge, manifest.retrieve.hits, manifest.fusion)
    return Extractor(
        first=model("base"),
        sample=manifest.sample,
        names=names,
        linker=Linker(table, manifest.linking) if table else None,
        second=second,
        blend=manifest.blend,
        knowledge=knowledge,
        reranker=manifest.scorer,
        rules=rules,
        card=manifest.card,
        folder=folder.resolve(),
        checksum=checksum,
    )


@lru_cache(maxsize=2)  # A pool sends the pickle again with every task.
@naming_missing_packages()
def unpickled(folder: Path, checksum: int | None) -> Extractor:
    if (found := manifest_checksum(folder)) != checksum:
        problem = "holds no model" if found is None else "is not the model that was pickled"
        raise RelookError(
            f"{folder} on {platform.node()} {problem}. A pickle holds only the path: put the "
            "same folder at the same path on every machine."
        )
    return load_extractor(folder)


def open_names(table: Path, prior: Path, types: Mapping[str, str] | None = None) -> Names | None:
    """None without a prior: the models then read no name matches. `types` give types labels."""
    if not has_prior(prior):
        return None
    learnt = NamePrior.load(prior)
    return Names(NameTable(table), learnt.with_types(types) if types else learnt)


def _quickest(manifest: Manifest, folder: Path) -> Arithmetic:
    has_int8 = bool(manifest.int8 and manifest.int8.kept)
    if not find_spec("torch"):
        if has_int8 and manifest.task == "tagger":
            return "int8"
        raise RelookError(f"{folder} is not an int8 tagger, and so needs torch. {INSTALL_FULL}")
    if has_int8 and (manifest.exported or not _may_have_gpu()):
        return "int8"
    from relook.models.hardware import best_device, has_bfloat16

    device = best_device()
    if device.type == "cuda":
        return "bf16" if has_bfloat16(device) and manifest.precision != "fp32" else "fp32"
    return "int8" if has_int8 else "fp32"


def _may_have_gpu() -> bool:
    """Asking torch would add seconds to the start. On Linux it needs NVIDIA's driver, or AMD's."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return sys.platform != "linux" or Path("/dev/kfd").exists()
    return True
