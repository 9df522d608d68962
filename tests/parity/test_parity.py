"""Each recorded case gives the stock tool's result."""

import pytest

from parity.trial import HERE, parse, play, read_expected

CASES = [
    pytest.param(steps, read_expected(file).get(name), id=f"{file.stem}-{name}")
    for file in sorted(HERE.glob("*.cases"))
    for name, steps in parse(file).items()
]


@pytest.mark.parametrize(("steps", "expected"), CASES)
def test_parity(stock, steps, expected):
    assert expected, "the case is not recorded"
    seen, errors = play(stock, steps, tool=True)
    assert "\n".join(seen) == "\n".join(line for line in expected if not line.startswith("#")), errors
