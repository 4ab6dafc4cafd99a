"""What a user may know of a case, by grade."""

from dataclasses import replace
from typing import Any

import numpy as np

import beliefs
import pairs
from landscape import Case
from sets import cases_of, optima

# How much each grade counts. A belief's is the chance that one entry is right.
BELIEFS = {"belief-0.9": 0.4, "belief-0.67": 0.25, "belief-0.33": 0.1, "belief-0": 0.25}
RELATED = {"related-similar": 0.7, "related-mixed": 0.1, "related-random": 0.1, "related-reversed": 0.1}
GRADES = {"belief": BELIEFS, "related": RELATED}
# Knowledge matters early, and short campaigns are quick to play.
LONGEST = 40
CAMPAIGNS = (1, 1, 2, 3)


def problem(case: Case, grade: str, seed: int, is_test: bool) -> Any:
    """The grade `none` has no knowledge, and the same budget."""
    rng = np.random.default_rng([seed, 6])
    made = replace(case, budget=min(case.budget, LONGEST)).problem(seed)
    kind, _, quality = grade.partition("-")
    if kind == "belief":
        made.belief = beliefs.graded(made.space, optima(is_test)[case.name], float(quality), rng)
        if float(quality) > 0.5 and rng.random() < 0.5:
            made.start = beliefs.opening(made.space, made.belief, rng)
    elif kind == "related":
        qualities = ["similar", "random"] if quality == "mixed" else [quality] * rng.choice(CAMPAIGNS)
        made.related = [campaign(case, quality, is_test, rng) for quality in qualities]
    return made


def campaign(case: Case, quality: str, is_test: bool, rng: np.random.Generator) -> pairs.Results:
    if quality == "random":
        task = pairs.unrelated(len(case.landscape.space), rng)
    elif sibling := pairs.sibling(case, cases_of(is_test), rng):
        task = pairs.as_task(sibling)
    else:
        task = pairs.distorted(case.landscape, rng)
    return pairs.results(case, task, quality == "reversed", rng)
