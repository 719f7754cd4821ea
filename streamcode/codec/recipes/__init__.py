"""Recipes: payloads that say how a whole block was rearranged, transformed and coded.

The online model sees one row at a time. An encoder that has a whole block can see more: series that take
turns, seasons, the formula behind a column. docs/format-recipes.md specifies what it may then write.
"""
