"""In workspace format 2, a sweep overwrote the settings, and kept the user's aside."""

from relook.errors import RelookError
from relook.pipeline import layout


def refuse_a_killed_sweep() -> None:
    if layout.BEFORE_SWEEP.is_dir():
        raise RelookError(
            f"a sweep was killed here, and {layout.PARAMS} may still hold its settings. Yours are "
            f"in {layout.BEFORE_SWEEP}. Copy {layout.PARAMS} and any {layout.LOCK} back, "
            "delete that folder, and run `dvc checkout --force`."
        )
