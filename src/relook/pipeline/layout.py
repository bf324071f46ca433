"""Where things lie in a workspace. dvc.yaml names the same paths."""

import shutil
from pathlib import Path

PARAMS = Path("params.yaml")
GRAPH = Path("dvc.yaml")
LOCK = Path("dvc.lock")
DATA = Path("data")
EXAMPLE = Path("examples/harbour")
FLOW_STATE = Path(".dvc/tmp/relook")
BEFORE_SWEEP = FLOW_STATE / "before-sweep"

PLAN = Path("artifacts/plan")
LOGS = Path("artifacts/logs")
CORPUS = Path("artifacts/corpus")
TRAIN = CORPUS / "train.jsonl"
DEV = CORPUS / "dev.jsonl"
TEST = CORPUS / "test.jsonl"
UNLABELLED = CORPUS / "unlabelled.json"  # A list, since DVC warns of an empty file.
FOLD_OF_SENTENCE = CORPUS / "folds.json"
INDEX = Path("artifacts/index")
NAMES = INDEX / "names"
MATCHES = Path("artifacts/matches")
PRIOR = MATCHES / "prior.json"
STUDENT_TEXTS = MATCHES / "student.json"
CONTROL_WANTED = MATCHES / "control.json"
CHECKPOINTS = Path("artifacts/checkpoints")
BASE = Path("artifacts/base")
CONTROL = Path("artifacts/control")
STUDENT = Path("artifacts/student")
FOLDS = Path("artifacts/folds")
SAMPLES = Path("artifacts/samples")
RETRIEVED = Path("artifacts/retrieved.jsonl")
FUSION = Path("artifacts/fusion")
TUNING = Path("artifacts/tuning.json")
MODEL = Path("artifacts/model")
DETAILS = Path("artifacts/details.json")

METRICS = Path("reports/metrics.json")
HEADLINE = Path("reports/headline.json")
PLOTS = Path("reports/plots")
REPORT = Path("reports/report.html")
RUN = Path("reports/run.json")


def bundled(name: str) -> Path:
    """A file from the top of the repository. A wheel carries these inside the package."""
    package = Path(__file__).parents[1]
    return (package / "_bundled" if (package / "_bundled").is_dir() else package.parents[1]) / name


def script(stage: str) -> Path:
    return bundled("stages") / f"{stage}.py"


def stage_log(stage: str) -> Path:
    return LOGS / f"{stage.replace('@', '-')}.json"


def matches(split: str) -> Path:
    return MATCHES / f"{split}.npy"


def first_look(profile: str) -> Path:
    return STUDENT if profile == "fast" else BASE


def out_of_fold(fold: int) -> Path:
    return SAMPLES / str(fold) / "out-of-fold.jsonl"


def make_samples_folder(folds: list[int]) -> None:
    """With no folds, no stage makes it. DVC warns of an empty one."""
    SAMPLES.mkdir(parents=True, exist_ok=True)
    if folds:
        (SAMPLES / "none").unlink(missing_ok=True)
    else:
        (SAMPLES / "none").write_text("There are no folds.\n")


def remove_unlisted_folds(folds: list[int]) -> None:
    """DVC leaves them behind when the list shrinks, and they would alter their folder's hash."""
    listed = set(map(str, folds))
    for folder in [*FOLDS.glob("*/"), *SAMPLES.glob("*/")]:
        if folder.name not in listed:
            shutil.rmtree(folder)
