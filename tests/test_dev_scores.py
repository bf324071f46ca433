from dataclasses import replace

import numpy as np
import pytest
from support import marked, steady

from relook.models.families import new_model
from relook.settings import EncoderSettings, SpanSettings
from relook.training.dev_scores import save_with_dev_scores, with_dev_scores


@pytest.mark.parametrize("span", [None, SpanSettings(heads=2)])
def test_only_texts_whose_input_changed_are_read_again(tiny_encoder, tmp_path, monkeypatch, span):
    encoder, corpus = EncoderSettings(name=str(tiny_encoder)), [marked("[a|LOC] [b|PER]")]
    model = steady(new_model(corpus, encoder, span, seed=0, reads_names=True))
    model.network.name_embedding.weight.data.normal_()
    dev = model.splitter.split(["the ship left", "", "a port " * 100, "the ship left"])
    names = np.zeros((len(dev), model.name_features), "f4")
    names[0] = 1
    edited = replace(dev, names=names)
    expected = [model.read(tokens).scores for tokens in (dev, edited)]
    assert not np.allclose(*expected, atol=1e-3)

    save_with_dev_scores(model, model.network.state_dict(), dev, tmp_path)
    read, score = [], model.score
    monkeypatch.setattr(model, "score", lambda rows: (read.append(len(rows)), score(rows))[1])
    with_dev_scores(model, tmp_path)
    for tokens, scores in zip((dev, edited), expected, strict=True):
        np.testing.assert_allclose(model.read(tokens).scores, scores, atol=1e-4)
    assert read == [0, 1]
