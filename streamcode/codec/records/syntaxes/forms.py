"""The bits of a decimal's form, which says how it is spelled. `numbers` and `times` have further ones."""

TIME = 1
COMMA = 2  # for the point
PLACES_AT, PLACES = 2, 31  # the fewest digits after the point
PAD_AT, PAD = 7, 15  # spaces in front
MINUS_ZERO = 1 << 17  # numbers only: zero has a minus sign
WIDTH_AT, WIDTH = 11, 31  # numbers only: the fewest digits before the point
