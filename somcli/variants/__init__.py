"""The algorithms beyond the online and batch maps: see docs/algorithms.md."""
