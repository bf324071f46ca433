"""Logistic regression over named features. A model is its weights, so it is stored as JSON."""

import math
from collections.abc import Mapping, Sequence

Features = Mapping[str, float]
Weights = dict[str, float]

BIAS = ""
_SUREST = 1 - 1e-5


def log_odds(probability: float) -> float:
    bounded = min(max(probability, 1 - _SUREST), _SUREST)
    return math.log(bounded / (1 - bounded))


def weighted_sum(weights: Weights, features: Features) -> float:
    terms = (weights.get(name, 0.0) * value for name, value in features.items())
    return weights.get(BIAS, 0.0) + sum(terms)


def probability(weights: Weights, features: Features) -> float:
    return (1 + math.tanh(weighted_sum(weights, features) / 2)) / 2


def fit(
    rows: Sequence[Features], truths: Sequence[bool], *, trusted: Sequence[str], penalty: float
) -> Weights:
    """`trusted` features are log-odds, and are taken at their word where data is scarce.

    Two made-up spans say so. They also allow a fit on spans that are all right, or all wrong.
    """
    from sklearn.feature_extraction import DictVectorizer  # Prediction needs neither.
    from sklearn.linear_model import LogisticRegression

    made_up = [(chance, truth) for chance in (0.1, 0.9) for truth in (False, True)]
    columns = DictVectorizer()
    matrix = columns.fit_transform(
        [*rows, *(dict.fromkeys(trusted, log_odds(chance)) for chance, _ in made_up)]
    )
    counts = [*[1.0] * len(rows), *(chance if truth else 1 - chance for chance, truth in made_up)]
    # Lighter examples are a heavier penalty, whose own argument scikit-learn 1.10 renames.
    model = LogisticRegression(max_iter=1000).fit(
        matrix, [*truths, *(truth for _, truth in made_up)], [count / penalty for count in counts]
    )
    named = zip([BIAS, *columns.feature_names_], [*model.intercept_, *model.coef_[0]], strict=True)
    return {name: round(float(weight), 4) for name, weight in named}
