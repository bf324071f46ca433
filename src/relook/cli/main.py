import sys

from relook.pipeline.runner import run_stage


def main() -> None:
    run_stage(sys.argv[2], int(sys.argv[3]) if len(sys.argv) > 3 else None)
