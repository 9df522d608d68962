"""Which cases of a test run by default. The others are marked long."""

import itertools
from collections.abc import Iterable, Sequence

import pytest


def long_except(cases: Iterable[object], *default: object) -> list[object]:
    """The cases for `parametrize`. A tuple is the values of several parameters."""
    cases = list(cases)
    assert default and all(case in cases for case in default), "a default case is none of the cases"
    return [
        pytest.param(*(case if isinstance(case, tuple) else [case]), marks=[] if case in default else pytest.mark.long)
        for case in cases
    ]


def matrix(names: str, rows: Sequence[object], columns: Sequence[object], *default: object) -> pytest.MarkDecorator:
    """Every pair of a row and a column."""
    return pytest.mark.parametrize(names, long_except(itertools.product(rows, columns), *default))
