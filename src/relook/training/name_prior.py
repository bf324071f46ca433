"""Fits the name prior on the training texts' matches."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from relook.arrays import Floats, Ints
from relook.inference.name_prior import BIAS, MATCH_FEATURES, NamePrior, describe, match_features
from relook.knowledge.names.matcher import Matches
from relook.knowledge.names.table import NameTable
from relook.tokenization import TokenBatch

_FOLDS = 4


def fit_prior(
    table: NameTable,
    tokens: TokenBatch,
    matches: Matches,
    truth: Ints,
    labels: Sequence[str],
    seed: int,
    type_labels: Mapping[str, str] | None = None,
) -> tuple[NamePrior, Floats]:
    """The prior, and each match's probabilities, [M, L + 1], from a fit that never saw its name.

    `truth` is each match's label by number, or L. Both results follow `type_labels`.
    """
    # Names go by first appearance, so entries that match nothing cannot change the result.
    order = {name: n for n, name in enumerate(dict.fromkeys(matches.name.tolist()))}
    which = np.array([order[name] for name in matches.name.tolist()], np.int64)
    names = [describe(table.entries(name)) for name in order]
    flags = match_features(tokens, matches, [name.spellings for name in names], which)

    # Matches that are alike in name, features and truth make one heavier example.
    alike, count = np.unique(np.column_stack([which, truth, flags]), axis=0, return_counts=True)
    name, label = alike[:, 0].astype(np.int64), alike[:, 1].astype(np.int64)
    weight = count / np.sqrt(np.bincount(which)[name])
    columns = DictVectorizer()
    of_names = columns.fit_transform([*(dict.fromkeys(n.features, 1) for n in names), {BIAS: 1}])
    examples = sparse.hstack([of_names[name], sparse.csr_matrix(alike[:, 2:])], "csr")
    features = [*columns.feature_names_, *MATCH_FEATURES]

    def fitted(rows: Ints) -> NamePrior:
        weights = _regression(examples[rows], label[rows], weight[rows], features, len(labels))
        return NamePrior(labels, weights, type_labels)

    fold = np.random.default_rng(seed).permutation(len(names)) % _FOLDS
    cross_fitted = np.zeros((len(matches), len(labels) + 1), np.float32)
    for held_out in np.unique(fold):
        prior, unseen = fitted(np.flatnonzero(fold[name] != held_out)), fold[which] == held_out
        cross_fitted[unseen] = prior.probabilities(table, tokens, matches)[unseen]
    return fitted(np.arange(len(name))), cross_fitted


def _regression(
    examples: sparse.csr_matrix, truth: Ints, weight: Floats, features: list[str], labels: int
) -> dict[str, list[float]]:
    """One made-up match, shared among the classes, allows a fit where some or all are missing."""
    made_up = sparse.csr_matrix((labels + 1, len(features)))
    model = LogisticRegression(max_iter=1000).fit(
        sparse.vstack([examples, made_up], "csr"),
        np.append(truth, np.arange(labels + 1)),
        np.append(weight, [*[0.5 / labels] * labels, 0.5]),
    )
    weights = model.coef_.T.copy()
    weights[features.index(BIAS)] += model.intercept_
    if labels == 1:  # Of two classes, only the second gets weights.
        weights = np.pad(weights, [(0, 0), (1, 0)])
    rows = zip(features, weights.round(3).tolist(), strict=True)
    return {feature: row for feature, row in rows if any(row)}
