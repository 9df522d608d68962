"""Runs drover doctor on one URL."""

from support.run import drover


def doctor(*args, **options):
    """The checks by name. Each that is not in order must name its cure."""
    checks = {row["check"]: row for row in drover("doctor", "--json", *args, **options).lines if "verdict" in row}
    assert all(row["cure"] for row in checks.values() if row["verdict"] in ("failed", "warning"))
    return checks


def verdicts(checks):
    return {name: row["verdict"] for name, row in checks.items()}


def not_ok(checks):
    return {name: verdict for name, verdict in verdicts(checks).items() if verdict != "ok"}
