"""The forecaster's kernels: the codec's solver, width and hill, arranged to look several steps ahead.

Unless a comment derives it, a memory, threshold or pseudocount here is empirical. They were chosen on the
recordings that docs/forecasting.md measures, among others.
"""
