"""An encoder's shape and vocabulary without its weights, for a machine that cannot fetch them."""

from pathlib import Path

from relook.pipeline.workspace import Changes

# An untrained model finds entities everywhere. After this, it finds and doubts a plausible number.
FROM_SCRATCH: Changes = {
    "data.train_limit": 16_000,
    "data.dev_share": 0.02,
    "train.batch_size": 32,
    "train.learning_rate": 1e-4,
    "train.head_learning_rate": 3e-4,
    "fast.epochs": 1,
    "fast.swaps": 0,
    "tune.thresholds": [0.2, 0.3],  # At lower ones, it doubts most texts.
}


def write_random_encoder(name: str, folder: Path) -> Path:
    # Late, since every contestant imports this module, and its own imports are timed.
    from transformers import AutoConfig, AutoModel, AutoTokenizer, set_seed

    encoder = folder / f"random-{Path(name).name}"
    if not encoder.is_dir():
        set_seed(0)
        AutoModel.from_config(AutoConfig.from_pretrained(name)).save_pretrained(encoder)
        AutoTokenizer.from_pretrained(name).save_pretrained(encoder)
    return encoder
