"""Logistic regression over named features. A model is its weights, so it is stored as JSON."""

from collections.abc import Iterable, Mapping, Sequence

from relook.inference.reranker import BIAS, Weights, log_odds

Features = Mapping[str, float]


def fit(
    rows: Sequence[Features], truths: Iterable[bool], *, trusted: Sequence[str], penalty: float
) -> Weights:
    """`trusted` features are log-odds, and are taken at their word where data is scarce.

    Two made-up spans say so. They also allow a fit on spans that are all right, or all wrong.
    """
    from sklearn.feature_extraction import DictVectorizer  # Slow to import.
    from sklearn.linear_model import LogisticRegression

    made_up = [(chance, truth) for chance in (0.1, 0.9) for truth in (False, True)]
    columns = DictVectorizer()
    matrix = columns.fit_transform(
        [*rows, *(dict.fromkeys(trusted, float(log_odds(chance))) for chance, _ in made_up)]
    )
    counts = [*[1.0] * len(rows), *(chance if truth else 1 - chance for chance, truth in made_up)]
    # Lighter examples are a heavier penalty, whose own argument scikit-learn 1.10 renames.
    model = LogisticRegression(max_iter=1000).fit(
        matrix, [*truths, *(truth for _, truth in made_up)], [count / penalty for count in counts]
    )
    named = zip([BIAS, *columns.feature_names_], [*model.intercept_, *model.coef_[0]], strict=True)
    return {name: round(float(weight), 4) for name, weight in named}
