"""What helped and by how much, in plain words: the run's last lines, and the report's first."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any, NamedTuple

Figures = dict[str, Any]


class Finding(NamedTuple):
    claim: str
    grounds: str


def findings(run: Figures, tuning: Figures | None) -> list[Finding]:
    """On test if there is one. A model of lists alone has no `tuning`, and may have no dev."""
    split = next((name for name in ("test", "dev") if name in run["metrics"]), "")
    scores = run["metrics"].get(split, {})
    first = [_knowledge(run, split), _later(run, tuning, split)] if tuning else [_lists(run, split)]
    return [*first, *_others(scores, split)]


def later_steps(run: Figures, tuning: Figures) -> list[str]:
    """All that can make the final answer differ from the first look's."""
    chosen = tuning["chosen"]
    steps = {
        "the reranker": tuning["scorer"]["combination"],
        "the second look": chosen["blend"],
        "the minimum precision": chosen["min_score"],
        "your rules": run["params"]["rules"]["files"],
    }
    return [step for step, is_used in steps.items() if is_used]


def notes(run: Figures, tuning: Figures | None) -> Iterator[str]:
    """How the model predicts, beyond what the findings say."""
    if not tuning:
        return
    if "test" not in run["metrics"]:
        yield "Dev also chose the model, so its scores are optimistic. Set data.test for fair ones."
    if (chosen := tuning["chosen"])["min_score"]:
        yield (
            f"Entities that score under {chosen['min_score']:.3f} are dropped, which on dev gives "
            f"precision {percent(chosen['precision'])} and recall {percent(chosen['recall'])}."
        )
    if not (check := run["int8"]):
        yield "A CPU predicts in fp32."
        return
    of = " of entities and relations" if "relations" in run["metrics"]["dev"]["final"] else ""
    change = f"dev F1{of} {percent(check['int8_f1'])}, against {percent(check['fp32_f1'])}"
    yield (
        f"A CPU predicts in int8 ({change} in fp32)."
        if check["kept"]
        else f"A CPU predicts in fp32: int8 did not keep F1, budget and precision ({change}). "
        "For its speed all the same, set package.precision to int8."
    )


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def _lists(run: Figures, split: str) -> Finding:
    grounds = "To score it, set data.dev to some labelled text."
    if split:
        f1, precision, recall = (
            percent(run["metrics"][split]["final"][key]) for key in ("f1", "precision", "recall")
        )
        grounds = f"Its F1 on {split} is {f1}, with precision {precision} and recall {recall}."
    return Finding(
        "The model is your lists and rules alone.",
        f"{grounds} To train one that also finds unlisted names, set data.train.",
    )


def _knowledge(run: Figures, split: str) -> Finding:
    scores, is_fast = run["metrics"][split], run["params"]["profile"] == "fast"
    base = percent(scores["base"]["f1"])
    who = "The first look, the fast profile's student," if is_fast else "The first look"
    if "control" not in scores:
        if "coverage" not in scores:
            return Finding(f"{who} uses no knowledge.", f"Its {split} F1 is {base}.")
        return Finding(
            "What the knowledge added was not measured.",
            f"{who} has a {split} F1 of {base}. To compare it with one that has no knowledge, "
            "set names.control to true.",
        )
    gain, control = scores["knowledge_gain"], percent(scores["control"]["f1"])
    if not is_fast:
        return Finding(
            f"The knowledge {_outcome(gain)}.",
            f"{who} has a {split} F1 of {base} with your names, and {control} when trained "
            f"without them: {_interval(gain)}",
        )
    full_size = run["tuning"]["full_size_base_f1"] - run["metrics"]["dev"]["control"]["f1"]
    result = _outcome(gain, "beat", "lost to", "did not clearly differ from")
    return Finding(
        f"A small model with knowledge {result} a full-size one without.",
        f"{who} has a {split} F1 of {base}, against {control}: {_interval(gain)} That mixes what "
        "the knowledge adds with what the smaller size costs. With both at full size, the "
        f"difference on dev is {100 * full_size:+z.1f}.",
    )


def _later(run: Figures, tuning: Figures, split: str) -> Finding:
    scores, steps = run["metrics"][split], later_steps(run, tuning)
    how = " ".join(_chosen_way(run, tuning, split))
    if not steps:
        return Finding("That first look is the whole model.", how)
    named = " and ".join(filter(None, [", ".join(steps[:-1]), steps[-1]]))
    gain, final = scores["final_gain"], percent(scores["final"]["f1"])
    change = f"ends at {final}: {_interval(gain)}" if any(gain.values()) else f"stays at {final}."
    return Finding(f"Beyond that, {named} {_outcome(gain)}.", f"F1 {change} {how}")


def _chosen_way(run: Figures, tuning: Figures, split: str) -> Iterator[str]:
    chosen, params, limits = tuning["chosen"], run["params"], run["params"]["tune"]
    # The chosen trial's own F1: that in `chosen` is after the cut for the minimum precision.
    way = itemgetter("threshold", "blend", "by_base", "lookup_rate")
    f1 = max(trial["f1"] for trial in tuning["trials"] if way(trial) == way(chosen))
    share = f"{run['metrics'][split]['lookup_rate']:.0%} of the {split} texts"
    if chosen["blend"]:
        reader = "The full-size model" if chosen["by_base"] else "The second look"
        yield f"{reader} reads the unsure parts of {share} again."
        if tuning["scorer"]["combination"]:
            without = max(trial["f1"] for trial in tuning["trials"] if not trial["blend"])
            yield f"Dev F1 is {percent(f1)} with it, and at best {percent(without)} without."
        return
    if chosen["lookup_rate"]:
        verb = "looks up" if _has_knowledge(params) else "weighs"
        yield f"The reranker {verb} the unsure names in {share}."
    elif tuning["scorer"]["combination"]:
        is_covered = any(c["listed"] for c in run["metrics"][split].get("coverage", {}).values())
        grounds = "the listed names" if is_covered else "the first look's scores"
        yield f"The reranker goes by {grounds}, and nothing is looked up."
    tried = [trial for trial in tuning["trials"] if trial["blend"]]
    better = [trial for trial in tried if trial["f1"] > f1]
    if not tried:
        yield f"{'With no folds, no' if not params['folds'] else 'No'} second look was tried."
    elif not better:
        yield "A second look did not help on dev, so it is left out."
    elif all(trial["lookup_rate"] > limits["max_lookup_rate"] for trial in better):
        yield "A second look would score more on dev, but not within tune.max_lookup_rate."
    elif params["profile"] == "fast" and f1 >= chosen["full_size_base_f1"] - limits["max_f1_loss"]:
        yield "A second look would score more on dev, but tune.max_f1_loss is met without it."
    else:
        yield "A second look gained too little on dev to be worth its time, so it is left out."


def _has_knowledge(params: Figures) -> bool:
    knowledge = params["knowledge"]
    return params["fusion"]["retrieval"] and (knowledge["files"] or knowledge["url"])


def _others(scores: Figures, split: str) -> Iterator[Finding]:
    if relations := scores.get("final", {}).get("relations"):
        sides = {"base": "for the first look", "control": "for the control"}
        others = ", and ".join(
            f"{percent(scores[side]['relations']['f1'])} {words}"
            for side, words in sides.items()
            if side in scores
        )
        yield Finding(f"Relation F1 ends at {percent(relations['f1'])}.", f"It is {others}.")
    if coverage := scores.get("coverage"):
        listed, mentions = (
            sum(c[key] for c in coverage.values()) for key in ("listed", "mentions")
        )
        each = (f"{label} {c['listed']:,} of {c['mentions']:,}" for label, c in coverage.items())
        yield Finding(
            f"The lists cover {listed / mentions:.0%} of the {split} mentions:",
            f"{', '.join(each)}.",
        )
    if links := scores.get("links"):
        yield Finding(
            f"Links to ids have a {split} F1 of {percent(links['f1'])}.",
            f"On rightly found mentions, {links['correct']:,} of the {links['predicted']:,} ids "
            f"given are right, and {links['gold']:,} have an id in gold.",
        )


def _outcome(
    gain: Figures, up: str = "helped", down: str = "hurt", level: str = "made no clear difference"
) -> str:
    return up if gain["low"] > 0 else down if gain["high"] < 0 else level


def _interval(gain: Figures) -> str:
    f1, low, high = (f"{100 * gain[key]:+z.1f}" for key in ("f1", "low", "high"))
    doubt = _outcome(gain, "", "", ", which includes zero")
    return f"{f1} points, with a 95% interval from {low} to {high}{doubt}."
