"""Every file in cases/knowledge gives its expected entries or refusal."""

import pytest
from support import CASES, read_lines_of_json

INPUTS = [path for path in sorted(CASES.glob("knowledge/*")) if len(path.suffixes) < 2]
REFUSALS = {
    "cause_entity_ruler": ["line 1", "(label, pattern)", "rules.files"],
    "cause_geonames": ["line 1", "19 columns and no header", "`name`"],
    "name_ids_no_header": ["line 1", "holds ids, not names", "Add a header"],
    "not_names_ontology": ["line 1", "OBO ontology", "as a table"],
    "not_names_skos": ["line 1", "RDF (Turtle)", "as a table"],
    "unclosed_quote": ["line 3", "never closed"],
}
IDS = {
    "name_after_id": ["1", "2", "3"],
    "name_wikidata_query": [f"http://www.wikidata.org/entity/Q99000000{n}" for n in (1, 2)],
}


@pytest.mark.parametrize("path", INPUTS, ids=lambda path: path.name)
def test_case(cli, path):
    result = cli("knowledge", "convert", path)
    if path.with_suffix(".error.txt").exists():
        assert (result.code, result.out, len(result.err.splitlines())) == (1, "", 1)
        assert all(part in result.err for part in [path.name, *REFUSALS[path.stem]]), result.err
    else:
        records = result.records
        assert [record.pop("id") for record in records if "id" in record] == IDS.get(path.stem, [])
        assert records == read_lines_of_json(path.with_suffix(".expected.jsonl")), result.err
