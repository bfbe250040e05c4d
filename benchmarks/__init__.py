"""Kentroid beside its peers. Run a module as `python -m benchmarks.NAME --help`."""
