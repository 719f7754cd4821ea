"""All that encoder and decoder learn between one keyframe and the next, as one struct for the kernels."""

from typing import Annotated, Any

import numpy as np

from streamcode.codec.entropy.rangecoder import RangeCoder
from streamcode.codec.records import limits
from streamcode.codec.records.tables import Index, Strings
from streamcode.kernels.structs import Array, Int16, Int32, Struct, UInt8

FIELD_CHANCES = 128
HASHED_BITS = 18
BLOCK = 64  # hashed chances that lie together
BLOCKS = (1 << HASHED_BITS) // BLOCK + 1
HEAD = 1 << 14  # stands for a field in the contexts of a record's offset, source and template
HASHED_AT = limits.MAX_FIELDS * FIELD_CHANCES
SYMBOLS = 16  # in a table of counts
FIELD_COUNTS = 3 * 64 * SYMBOLS
TALLIED_FIELDS = 1024  # later fields share the counts of these
AUDITED_FIELDS = 32  # likewise
MEMOS = 1 << 16
NO_SOURCE = limits.MAX_SERIES  # the parent of the sources that are found by their label alone

ALONE, IN_ROW, IN_ARRAY = range(3)  # a slot's placement, which picks the plan of its channels
PLACEMENTS = 3


def _unpadded(kind: Any) -> Any:
    formats, offsets = zip(*(kind.fields[name] for name in kind.names), strict=True)
    size = max(offset + each.itemsize for each, offset in zip(formats, offsets, strict=True))
    layout: Any = {"names": kind.names, "formats": formats, "offsets": offsets, "itemsize": size + -size % 8}
    return np.dtype(layout | {"aligned": True})


class Slot(Struct):
    """A place for a token, with the fixed text before it."""

    spelling: int
    start: Int32  # of the fixed text before it
    length: Int32
    field: Int32
    column: Int16  # its place among the template's values; for a loop, how many slots back it goes
    role: UInt8
    placement: UInt8


class Successor(Struct):
    """What tends to follow a slot or a label."""

    next: Int32
    other: Int32  # what ended the last run of `next`
    run: Int32
    span: Int32  # the length of that last run
    doubt: UInt8
    branches: bool  # more than one slot has followed


class Frame(Struct):
    """The sources that are in force in a scope."""

    naming: int  # a hash of the labels that name its fields
    source: Int32  # has the models
    series: Int32
    chain: Int32  # has the channel that was coded last
    fresh_source: bool
    fresh_series: bool


class Tag(Struct):
    """A token that names a source."""

    number: int
    slot: Int32
    source: Int32
    previous: Int32  # the source's tag before it, or 0
    exponent: Int16
    kind: UInt8


class SeriesColumn(Struct):
    """A field in which a series has had samples."""

    field: Int32
    source: Int32  # whose NAME tags, with its parents', go into the column's name
    series: Int32
    place: Int32
    previous: Int32  # 1 more than the series' column before it, or 0


class Reference(Struct):
    """Where a field's numbers tend to come from: see fields/references.py."""

    offset: int  # in units of ten to the `scale`
    other: Int32
    shift: Int16
    scale: Int16
    kind: UInt8
    ladder: bool


class Memo(Struct):
    """The number that last came with another."""

    key: int
    number: int
    exponent: Int16


class Pattern(Struct):
    """A field's last new text, and how each of its runs last changed: see fields/patterns.py."""

    text: Annotated[Array, np.uint8, limits.MAX_PATTERN_BYTES + 8]
    plans: Annotated[Array, np.int64, limits.MAX_PATTERN_RUNS + 1]
    length: int
    lettered: int  # the encoder's: a bit for each run that has held letters


class ChannelEntry(Struct):
    """Where a channel lies in the pool, and its plan."""

    at: int
    plan: int


class TemplateEntry(Struct):
    """Where a template's slots start."""

    slot: Int32
    whole: UInt8  # OPAQUE or CHUNK if one slot takes the whole value, or else 0


class Source(Struct):
    """The records whose tags agree."""

    successor: Int32  # the other source that last came after it
    template: Int32
    channel: Int32  # the last that coded one of its tokens
    model: Int32  # the models of its first record, which hold its tags
    model_end: Int32
    used: int  # the latest record that it was in
    parent: Int32  # 1 more than the source whose scope it lies in, or 0
    label: Int32  # of the latest scope within it
    tag: Int32  # its last, or 0
    column: Int32  # 1 more than its last, or 0
    columns: Int32
    is_minor: bool  # it only names a field, and so counts as no series


class FieldModel(Struct):
    """One field of one source: its style, its delta model and, once it has earned one, its channel."""

    last: int  # in units of ten to the `scale`; for a loop, the elements so far
    step: int  # for a loop, those of the last array
    stamp: int  # the record timestamp that `last` came with
    number: int  # its latest decimal, with `exponent`
    series: Int32  # 1 more than the series in which it has the place `column`
    column: Int32
    exponent: Int16
    references: UInt8  # a bit for each of the latest tokens, set if its reference guessed it
    form: Int32
    other_form: Int32
    text: Int32
    channel: Int32  # its place in the pool, or 0 while it has none
    next: Int32  # the model that came after it last time, which saves a search
    scale: Int16
    misses: Int16
    kind: UInt8
    digits: UInt8  # that a float from its channel is printed to; 0 for the fewest
    hits: UInt8  # a bit for each of the latest tokens, set if it was predicted
    styles: UInt8  # the same for their styles
    magnitude: UInt8  # of its misses, in quarters of a bit
    coarse: UInt8  # the encoder's count of numbers in a row that a larger scale would have held
    seen: bool
    floating: bool
    tied: bool
    is_tag: bool


# There are millions of these, so they are not padded to whole cache lines.
FieldModel.dtype = _unpadded(FieldModel.dtype)


class DeltaChoice(Struct):
    """The recent cost of each predictor of the delta model, and the cheapest."""

    costs: Annotated[Array, np.int32, 3]
    predictor: Int32
    rises: Int32  # numbers in a row that were no less than the one before


class Field(Struct):
    """What the sources share of one field."""

    shared: FieldModel  # follows the field in all sources, and codes where it beats their own models
    for_own: DeltaChoice
    for_shared: DeltaChoice
    reference: Reference
    number: int  # its latest decimal, with `exponent`, and the record and source that it was in
    record: int
    source: Int32
    exponent: Int16
    rung: Int16  # sums up its latest step on a ladder
    memo: int  # the key under which its next decimal is kept
    pattern: Int32  # or 0
    order: Int32  # above 0 while its scopes' labels come in order
    bytes: int
    literal: int
    novel: int  # the encoder's counts of strings
    reused: int
    length: int  # the encoder's: of the latest literal, and how usual that has been
    steady: int
    splits: bool  # the encoder's: it tells sources apart, though it is no tag
    asked: UInt8  # the encoder's: 1 more than the option that names it, or 0
    exactly: bool  # and whether that gives its whole name
    refers: bool
    prefers_shared: bool


class Draft(Struct):
    """How a decimal differs from its model's style. The encoder works this out before it codes."""

    bits: int  # the number in the model's units, or its float64's bits
    correction: int
    shift: int
    scale: int
    digits: int


class Steps(Struct):
    """The encoder's tally of what channels have coded: see fields/steps.py."""

    counts: Annotated[Array, np.int32, AUDITED_FIELDS, 1024]
    samples: int
    raw_bits: int  # of the steps, below those that are counted
    bits: float


class CoderState(Struct):
    """A segment's tables, chances and counts. Zeros are the state at a keyframe."""

    coder: RangeCoder
    draft: Draft
    chances: Annotated[Array, np.int32, HASHED_AT + BLOCKS * BLOCK]
    blocks: Annotated[Array, np.int16, BLOCKS]  # 1 more than the place of each block of hashed chances, or 0
    counts: Annotated[Array, np.int32, TALLIED_FIELDS * FIELD_COUNTS]  # see fields/misses.py
    fixed: Annotated[Array, np.uint8, limits.MAX_FIXED_BYTES + 32]
    slots: Annotated[Array, Slot, limits.MAX_SLOTS]
    templates: Annotated[Array, TemplateEntry, limits.MAX_TEMPLATES]
    fields: Annotated[Array, Field, limits.MAX_FIELDS]
    sources: Annotated[Array, Source, limits.MAX_SERIES + 1]
    models: Annotated[Array, FieldModel, limits.MAX_MODELS]
    model_index: Index
    successors: Annotated[Array, Successor, limits.MAX_SLOTS]
    branches: Annotated[Array, Successor, limits.MAX_MODELS]  # the same, for one source
    branch_index: Index
    labels: Annotated[Array, Successor, limits.MAX_SERIES + 1]
    children: Annotated[Array, np.int32, limits.MAX_SERIES]  # sources, by parent and label
    child_index: Index
    frames: Annotated[Array, Frame, 2 * limits.MAX_SCOPES + 4]
    tags: Annotated[Array, Tag, limits.MAX_MODELS + 1]
    columns: Annotated[Array, SeriesColumn, limits.MAX_MODELS]
    column_index: Index
    memos: Annotated[Array, Memo, MEMOS]
    patterns: Annotated[Array, Pattern, limits.MAX_PATTERNS + 1]
    run_plans: Annotated[Array, np.int64, limits.MAX_PATTERN_RUNS + 1]
    run_steps: Annotated[Array, np.int64, limits.MAX_PATTERN_RUNS + 1]
    channels: Annotated[Array, ChannelEntry, limits.MAX_CHANNELS]  # those in use, then those to use again
    # The encoder's: 1 more than the source of each set of tags that a record has had, and its limit.
    record_sources: Annotated[Array, np.int32, limits.MAX_SERIES]
    max_series: int
    evicted_at: int  # the count of records at the last eviction, after which one more must fit
    steps: Steps
    audits_after: int  # steps are tallied once a series has had so many records on average; 0 for never
    strings: Strings
    plans: Annotated[Array, np.int64, 2 * PLACEMENTS]  # the small ones, then the full ones
    max_channels: int
    full: int  # the first so many channels get the full plan
    full_misses: int  # a model earns a channel by missing so often
    small_misses: int
    enveloped: bool
    chained: bool  # see `FormatVersion.chains_slots`
    counts_misses: bool  # likewise
    blocks_used: int
    slot_count: int
    slots_used: int  # the slots up to this one have been coded
    fixed_used: int
    label_count: int
    tag_count: int
    pattern_count: int
    series_count: int  # the sources, but for those that only name a field
    channels_made: int
    record: int  # counts them
    record_strings: int  # the `string_count` when this record began
    values: int  # in the record before
    depth: int
    wrapped: bool  # the latest label did not come after the one before
    literal_end: int  # a decoder's: where the literals end, and where it may write the next text of a pattern
    spelt_at: int
    template_count: int
    source_count: int
    string_count: int  # that have been coded; the encoder's table runs ahead
    channel_count: int
    pool_used: int
    offset: int
    stamp: int
    source: int
    moves: int  # two bits for how each of the latest sources was named
    last_hit: int  # 1 if the token before was predicted
    literal_at: int
    failed: bool
