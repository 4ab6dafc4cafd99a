"""The test set, as a suite for the race harness. Whoever tunes on it has to find new sources."""

from sets import real_cases

PROBLEMS = {case.name: case.problem for case in real_cases(is_test=True)}
