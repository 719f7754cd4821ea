"""The forecaster's kernels: the codec's solver, width and hill, arranged to look several steps ahead."""
