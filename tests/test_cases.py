"""Every file in cases/corpus gives its expected conversion or refusal."""

import pytest
from support import CASES, read_lines_of_json

INPUTS = [path for path in sorted(CASES.glob("corpus/*")) if len(path.suffixes) < 2]
REFUSALS = {
    "brat_discontinuous": ["a.ann, line 2", "T2 is discontinuous (0 5;16 22)"],
    "conll_missing_tag": ["line 8", '"Ashvale" has no tag'],
    "doccano_dangling_relation": ["line 2", "relation 72", "entity id 999"],
    "doccano_span_past_end": ["line 2", "9-23 (ORG)", "16 characters"],
    "zh_gbk": ["line 1", "not UTF-8", "--encoding"],
}


@pytest.mark.parametrize("path", INPUTS, ids=lambda path: path.name)
def test_case(cli, path):
    result = cli("convert", path)
    if path.with_suffix(".error.txt").exists():
        assert (result.code, result.out, len(result.err.splitlines())) == (1, "", 1)
        assert all(part in result.err for part in [path.name, *REFUSALS[path.stem]]), result.err
    else:
        assert result.code == 0
        assert result.records == read_lines_of_json(path.with_suffix(".expected.jsonl"))
