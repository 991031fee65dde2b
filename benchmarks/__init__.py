"""Whole layers and models on a GPU. Run `python -m benchmarks --help` in the repository."""
