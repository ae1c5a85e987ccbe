"""Recall, cost and speed, beside plain baselines, Chroma and mem0. See `python -m benchmarks --help`."""
