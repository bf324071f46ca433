"""What every reader is given beside its lines or records."""

from dataclasses import dataclass, field

from relook.corpus.annotations import Remarks
from relook.errors import RelookError
from relook.settings import ReadingSettings


@dataclass(frozen=True)
class Source:
    """A file or a sheet. `template` is how the user names a setting: `data.{}`, or `--{}`."""

    name: str
    settings: ReadingSettings
    template: str
    remarks: Remarks = field(default_factory=Remarks)
    unit: str = "line"

    def at(self, number: int) -> str:
        """Parquet's headings are row 0, which no program shows."""
        return f"{self.name}, {self.unit} {number}" if number else self.name

    def error(self, number: int, problem: str) -> RelookError:
        return RelookError(f"{self.at(number)}: {problem}")

    def setting(self, key: str) -> str:
        return self.template.format(key.replace("_", "-") if "--" in self.template else key)
