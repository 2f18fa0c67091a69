"""Measures Graft on the benchmark models, each figure beside its peer's from the same run."""
