from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import marked
from tokenizers import Tokenizer, models, pre_tokenizers

from relook.arrays import offsets_of
from relook.models.encoder import fetch_encoder
from relook.models.model import exact_spans
from relook.models.windows import Window, cut_windows
from relook.settings import EncoderSettings
from relook.tokenization import Splitter, TokenBatch, is_unspaced
from relook.training.checks import plain_splitter


@pytest.fixture(scope="module")
def splitters(tiny_encoder):
    written = fetch_encoder(EncoderSettings(name=str(tiny_encoder)))[1].to_str()
    kinds = ("words", "characters", "tokens")
    return {kind: Splitter(Tokenizer.from_str(written), kind=kind, unknown_id=1) for kind in kinds}


def spelt(tokens):
    return tokens.strings(np.arange(len(tokens)), np.arange(len(tokens)) + 1)


def windows_over(sizes, limit):
    """Over one text whose tokens have so many pieces."""
    places, edges = np.arange(len(sizes)), offsets_of(sizes)
    tokens = TokenBatch([""], places, places, offsets_of([len(sizes)]), np.zeros(edges[-1]), edges)
    return [Window(*window) for window in cut_windows(tokens, limit).tolist()]


def test_words_part_at_digits_punctuation_and_chinese(splitters):
    tokens = splitters["words"].split(["  Cafe\u0301 X2,在\u200b市"])
    assert spelt(tokens) == ["Cafe\u0301", "X", "2", ",", "在", "市"]


def test_tokens_part_only_at_spaces_and_chinese(splitters):
    tokens = splitters["tokens"].split([" Conn. .\t@x_2 在市"])
    assert spelt(tokens) == ["Conn.", ".", "@x_2", "在", "市"]


def test_capitals_are_lowered_when_the_vocabulary_has_none(splitters):
    assert splitters["words"].spell("Captain") == splitters["words"].spell("captain")


@pytest.mark.parametrize("kind", ["words", "tokens"])
def test_text_never_becomes_a_special_piece(splitters, kind):
    assert not {0, 2, 3} & set(splitters[kind].spell("[SEP] [CLS] [PAD]"))


@given(
    text=st.text(st.characters(), max_size=60),
    kind=st.sampled_from(["words", "characters", "tokens"]),
)
def test_tokens_are_ordered_and_cover_all_that_is_visible(splitters, text, kind):
    tokens = splitters[kind].split([text])
    assert np.diff(tokens.piece_offset).all()
    assert all(end <= start for end, start in zip(tokens.end, tokens.start[1:], strict=False))
    assert [c for c in "".join(spelt(tokens)) if c.isprintable()] == [
        c for c in text if c.isprintable() and not c.isspace()
    ]


@given(sizes=st.lists(st.integers(1, 16), max_size=200), limit=st.integers(16, 80))
def test_windows_fit_and_their_cores_tile_the_text(sizes, limit):
    windows = windows_over(sizes, limit)
    assert [n for w in windows for n in range(w.core_start, w.core_end)] == list(range(len(sizes)))
    assert all(w.start <= w.core_start <= w.core_end <= w.end for w in windows)
    assert all(sum(sizes[w.start : w.end]) <= limit for w in windows)


def test_windows_overlap_by_a_quarter():
    windows = windows_over([1] * 200, 64)
    assert [left.end - right.start for left, right in pairwise(windows)] == [16, 16, 16]


def test_boundaries_inside_latin_and_digit_runs_are_reachable_in_chinese(splitters):
    document = marked("新款[Lumo|B][Pad12|M][256GB|C]版")
    batches = [splitters[kind].split([document.text]) for kind in ("characters", "words")]
    assert [len(exact_spans([document], tokens, "BCM")) for tokens in batches] == [3, 0]


def test_the_script_of_a_corpus():
    assert is_unspaced(["新款 Lumo Pad 在青岚市上市"])
    assert not is_unspaced(["They sailed from Ashvale to 青岚"])


@given(st.lists(st.text(st.characters(), max_size=12), max_size=5))
def test_a_batch_has_the_tokens_that_its_texts_have_alone(splitters, texts):
    together = splitters["words"].split(texts)
    for number, text in enumerate(texts):
        taken, alone = together.take(np.array([number])), splitters["words"].split([text])
        for column in ("start", "end", "piece_id", "piece_offset"):
            assert getattr(taken, column).tolist() == getattr(alone, column).tolist()


@pytest.mark.parametrize(("english", "kind"), [(0, "characters"), (10, "words"), (200, "words")])
def test_a_mixed_corpus_is_read_by_words(english, kind):
    corpus = [marked("岑望舒今天去了[青岚市|LOC]的港口，买了一台新款的平板电脑。")] * 100
    corpus += [marked("They sailed from [Ashvale|LOC] today")] * english
    assert plain_splitter(corpus, EncoderSettings(name="")).kind == kind


def test_sentencepiece_marks_no_chinese_character_as_starting_a_word():
    vocabulary = ["<unk>", "▁", "青", "▁青", "岚", "▁岚", "市", "▁to", "to"]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in vocabulary], 0))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    pieces = Splitter(tokenizer, kind="words").spell("to 青岚市")
    assert [vocabulary[piece] for piece in pieces] == ["▁to", "青", "岚", "市"]
