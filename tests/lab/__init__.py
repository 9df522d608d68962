"""Real servers on loopback, for the tests and the benchmarks. `python -m lab` starts and stops them by hand."""
