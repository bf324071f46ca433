from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import marked
from tokenizers import Tokenizer

from relook.models.alignment import align
from relook.models.encoder import fetch_encoder
from relook.text.units import Splitter, Units, is_unspaced
from relook.text.windows import cut_windows


@pytest.fixture(scope="module")
def splitters(tiny_encoder):
    written = fetch_encoder(str(tiny_encoder), None)[1].to_str()
    kinds = ("words", "characters", "tokens")
    return {kind: Splitter(Tokenizer.from_str(written), kind=kind, unknown_id=1) for kind in kinds}


def spelt(units):
    return [units.text[start:end] for start, end in zip(units.starts, units.ends, strict=True)]


def test_words_part_at_digits_punctuation_and_chinese(splitters):
    units = splitters["words"].split("  Cafe\u0301 X2,在\u200b市")
    assert spelt(units) == ["Cafe\u0301", "X", "2", ",", "在", "市"]


def test_tokens_part_only_at_spaces_and_chinese(splitters):
    units = splitters["tokens"].split(" Conn. .\t@x_2 在市")
    assert spelt(units) == ["Conn.", ".", "@x_2", "在", "市"]


def test_capitals_are_lowered_when_the_vocabulary_has_none(splitters):
    assert splitters["words"].split("Captain").pieces == splitters["words"].split("captain").pieces


@pytest.mark.parametrize("kind", ["words", "tokens"])
def test_text_never_becomes_a_special_piece(splitters, kind):
    assert not {0, 2, 3} & {
        p for unit in splitters[kind].split("[SEP] [CLS] [PAD]").pieces for p in unit
    }


@given(
    text=st.text(st.characters(), max_size=60),
    kind=st.sampled_from(["words", "characters", "tokens"]),
)
def test_units_are_ordered_and_cover_all_that_is_visible(splitters, text, kind):
    units = splitters[kind].split(text)
    assert all(units.pieces)
    assert all(end <= start for end, start in zip(units.ends, units.starts[1:], strict=False))
    assert [c for c in "".join(spelt(units)) if c.isprintable()] == [
        c for c in text if c.isprintable() and not c.isspace()
    ]


@given(sizes=st.lists(st.integers(1, 16), max_size=200), limit=st.integers(16, 80))
def test_windows_fit_and_their_cores_tile_the_text(sizes, limit):
    windows = cut_windows(Units("", sizes, sizes, [(0,) * size for size in sizes]), limit)
    assert [n for w in windows for n in range(w.core_start, w.core_end)] == list(range(len(sizes)))
    assert all(w.start <= w.core_start <= w.core_end <= w.end for w in windows)
    assert all(sum(sizes[w.start : w.end]) <= limit for w in windows)


def test_windows_overlap_by_a_quarter():
    windows = cut_windows(Units("", [0] * 200, [0] * 200, [(0,)] * 200), 64)
    assert [left.end - right.start for left, right in pairwise(windows)] == [16, 16, 16]


def test_boundaries_inside_latin_and_digit_runs_are_reachable_in_chinese(splitters):
    document = marked("新款[Lumo|B][Pad12|M][256GB|C]版")
    assert align(document.entities, splitters["characters"].split(document.text)).unreachable == []
    by_words = align(document.entities, splitters["words"].split(document.text))
    assert len(by_words.unreachable) == 3


def test_the_script_of_a_corpus():
    assert is_unspaced(["新款 Lumo Pad 在青岚市上市"])
    assert not is_unspaced(["They sailed from Ashvale to 青岚"])
