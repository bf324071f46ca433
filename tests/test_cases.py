"""Every file in cases/corpus gives its expected conversion or refusal."""

import pytest
from support import CASES, read_lines_of_json

INPUTS = [path for path in sorted(CASES.glob("corpus/*")) if len(path.suffixes) < 2]
REFUSALS = {
    "brat_discontinuous": ["a.ann, line 2", "T2 is discontinuous (0 5;16 22)"],
    "cause_doccano_zip": ["ZIP archive", "admin.jsonl, annotator1.jsonl", "Unpack"],
    "cause_labelstudio_csv": ["line 1", "table of whole texts", "Export JSON"],
    "cause_labelstudio_two_fields": ["record 1", "text fields, title and body"],
    "cause_webanno": ["line 1", "WebAnno TSV", "CoNLL 2002"],
    "cause_yedda": ["line 1", "inline marks", "YEDDA", "not brat"],
    "cells_no_token_column": ["line 1", "no column of tokens", "sentence_id and tag"],
    "conll_missing_tag": ["line 8", '"Ashvale" has no tag'],
    "doccano_dangling_relation": ["line 2", "relation 72", "entity id 999"],
    "doccano_span_past_end": ["line 2", "9-23 (ORG)", "16 characters"],
    "labelstudio_conll_unspaced": ["line 2", "each sentence is a single token", "Export JSON"],
    "quote_ignored_doccano": ["line 1", "0-11", "covers 'Note: Mirel'", "as 'Mirela Tosk'"],
    "quote_ignored_entity_key": ["line 1", "0-2", "covers '岑望'", "as '岑望舒'", "inclusive"],
    "span_table": ["line 1", "table of whole texts", "doccano", "brat"],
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
