"""Format versions. There is one decoder, and each keyframe tells it which version it is reading."""

from enum import IntEnum


class FormatVersion(IntEnum):
    """The versions that this release reads.

    A new version is a new member. Each thing that it allows is a property named for that thing, which
    compares `self` with the member, so that decoders ask what is allowed and never compare numbers.
    """

    V1 = 1
    V2 = 2

    @property
    def has_more_fast_ways(self) -> bool:
        """Whether a column of the fast level may be coded in bins, as runs, a fitted signal or products."""
        return self >= FormatVersion.V2

    @property
    def chains_slots(self) -> bool:
        """Whether a record is a chain of slots rather than a whole template."""
        return self >= FormatVersion.V2

    @property
    def counts_misses(self) -> bool:
        """Whether a delta model codes its misses under tables of counts, and settles on a predictor."""
        return self >= FormatVersion.V2

    @property
    def primes_literals(self) -> bool:
        """Whether the zstd dictionary of a stream of lines starts with the definitions of plain tables."""
        return self >= FormatVersion.V2

    @property
    def has_recipes(self) -> bool:
        """Whether a payload of samples may be a recipe."""
        return self >= FormatVersion.V2

    @property
    def has_columns_of_text(self) -> bool:
        """Whether a block of text may be stored as columns of samples."""
        return self >= FormatVersion.V2

    @property
    def has_short_keyframes(self) -> bool:
        """Whether a keyframe gives round numbers of rows in a byte, and spends none on absent metadata."""
        return self >= FormatVersion.V2

    @property
    def has_short_layouts(self) -> bool:
        """Whether a layout gives usual plans and names by number, and packs plain names."""
        return self >= FormatVersion.V2


WRITTEN = FormatVersion.V2  # what encoders write
