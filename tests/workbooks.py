"""Tables in the binary formats that users keep them in."""

import io
import zipfile
from xml.sax.saxutils import escape

import pyarrow
from pyarrow import parquet

_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def workbook(sheets, merged=()):
    """The bytes of an xlsx file. `merged` are ranges of each sheet, such as `A2:A3`."""
    numbered = list(enumerate(sheets.items(), 1))
    links = "".join(
        f'<Relationship Id="r{n}" Type="{_RELATIONS}/worksheet" Target="worksheets/{n}.xml"/>'
        for n, _ in numbered
    )
    names = "".join(
        f'<sheet name="{name}" sheetId="{n}" r:id="r{n}"/>' for n, (name, _) in numbered
    )
    merges = "".join(f'<mergeCell ref="{cells}"/>' for cells in merged)
    book = f'<Relationship Id="r" Type="{_RELATIONS}/officeDocument" Target="xl/workbook.xml"/>'
    parts = {
        "_rels/.rels": f"<Relationships>{book}</Relationships>",
        "xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>",
        "xl/workbook.xml": f'<workbook xmlns:r="{_RELATIONS}"><sheets>{names}</sheets></workbook>',
    }
    for n, (_, rows) in numbered:
        data = "".join(_row(number, cells) for number, cells in enumerate(rows, 1))
        parts[f"xl/worksheets/{n}.xml"] = (
            f"<worksheet><sheetData>{data}</sheetData><mergeCells>{merges}</mergeCells></worksheet>"
        )
    return archive(parts)


def archive(parts):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as file:
        for name, text in parts.items():
            file.writestr(name, text)
    return content.getvalue()


def parquet_file(columns):
    parquet.write_table(pyarrow.table(columns), content := io.BytesIO())
    return content.getvalue()


def _row(number, cells):
    written = (
        f'<c r="{chr(65 + n)}{number}" t="inlineStr"><is><t>{escape(cell)}</t></is></c>'
        if isinstance(cell, str)
        else f'<c r="{chr(65 + n)}{number}"><v>{cell}</v></c>'
        for n, cell in enumerate(cells)
        if cell not in ("", None)
    )
    return f'<row r="{number}">{"".join(written)}</row>'
