"""Finds the recipe for a block: cheap statistics name the candidates, and trials on a part of it decide."""
