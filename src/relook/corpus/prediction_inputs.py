"""What `relook predict` reads: files of lines, folders of documents, and a column of tables."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from relook.corpus.text_column import read_text_column
from relook.corpus.unlabelled import Input, InputFormat, as_input, read_inputs
from relook.errors import RelookError
from relook.lines import TextFile
from relook.sheets import holds_sheets

_OPTION = "--encoding"


@dataclass(frozen=True)
class PredictionInputs:
    """`limit` is the longest text, in characters. `text_key` names the column that holds it."""

    sources: list[Path]
    encoding: str
    kind: InputFormat
    text_key: str | None
    limit: int

    def __iter__(self) -> Iterator[Input]:
        """A file that cannot be read is one error among the records, and the rest go on."""
        for source in self.sources:
            if not source.is_dir():
                yield from self._named(source, self._records(source), len(self.sources) > 1)
                continue
            read, empty = self._records if self.text_key else self._document, True
            for file in _files(source):
                # Spark leaves an empty _SUCCESS beside a table's parts.
                if not (self.text_key and file.name.startswith("_")):
                    empty = False
                    yield from self._named(file, read(file), True)
            if empty:
                yield RelookError(f"{source}: the folder holds no files. Check the path.")

    def _named(self, file: Path, inputs: Iterable[Input], with_name: bool) -> Iterator[Input]:
        try:
            for item in inputs:
                yield {"file": str(file)} | item if with_name and isinstance(item, dict) else item
        except RelookError as error:
            yield error

    def _records(self, file: Path) -> Iterator[Input]:
        if self.text_key:
            text_file = TextFile(file, self.encoding, _OPTION)
            yield from read_text_column(text_file, self.text_key, self.limit)
            return
        delimited = self.kind == "auto" and {".csv", ".tsv"} & set(map(str.lower, file.suffixes))
        is_table = delimited or holds_sheets(file)
        try:  # Of tables, this reads only a labelled corpus.
            yield from read_inputs(
                file, self.encoding, "auto" if is_table else self.kind, self.limit
            )
        except RelookError as error:
            if not is_table:
                raise
            by_row = " To read each row as a text, add --format text." if delimited else ""
            raise RelookError(
                f"{file}: name the table's column of texts with --text-key.{by_row} If it is a "
                "labelled corpus, `relook convert` says what is wrong with it."
            ) from error

    def _document(self, file: Path) -> Iterator[Input]:
        """Line ends stay as they are, so that offsets count the file's own characters."""
        if not file.is_file():
            raise RelookError(f"{file}: not a plain file. To read it, give it as an input itself.")
        if holds_sheets(file):
            raise RelookError(f"{file}: name the table's column of texts with --text-key.")
        text = TextFile(file, self.encoding, _OPTION).start(self.limit + 2)
        yield as_input(text.removeprefix("\ufeff"), str(file), self.limit)


def _files(folder: Path) -> Iterator[Path]:
    """At any depth, in the order of their names. Hidden ones are the system's, not documents."""
    for name in sorted(path.name for path in folder.iterdir() if not path.name.startswith(".")):
        path = folder / name
        yield from _files(path) if path.is_dir() and not path.is_symlink() else [path]
