"""All that encoder and decoder learn between one keyframe and the next, as one struct for the kernels."""

from typing import Annotated

import numpy as np

from streamcode.codec.entropy.rangecoder import RangeCoder
from streamcode.codec.records import limits
from streamcode.codec.records.tables import Index, Strings
from streamcode.kernels.structs import Array, Int16, Int32, Struct, UInt8

FIELD_CHANCES = 64
HASHED_BITS = 18
HEAD = limits.MAX_FIELDS  # stands for a field in the contexts of a record's offset, source and template
HASHED_AT = (HEAD + 1) * FIELD_CHANCES

ALONE, IN_ROW, IN_ARRAY = range(3)  # a slot's placement, which picks the plan of its channels
PLACEMENTS = 3


class Slot(Struct):
    """A place in a template, with the fixed text before it."""

    start: Int32  # of the fixed text before it
    length: Int32
    field: Int32
    column: Int16  # its place among the template's values; for a loop, how many slots back it goes
    role: UInt8
    placement: UInt8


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


class FieldModel(Struct):
    """One field of one source: its style, its delta model and, once it has earned one, its channel."""

    last: int  # in units of ten to the `scale`; for a loop, the elements so far
    step: int  # for a loop, those of the last array
    stamp: int  # the record timestamp that `last` came with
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


class DeltaChoice(Struct):
    """The recent cost of each predictor of the delta model, and the cheapest."""

    costs: Annotated[Array, np.int32, 3]
    predictor: Int32


class Field(Struct):
    """What the sources share of one field."""

    shared: FieldModel  # follows the field in all sources, and codes where it beats their own models
    for_own: DeltaChoice
    for_shared: DeltaChoice
    bytes: int
    literal: int
    novel: int  # the encoder's counts of strings
    reused: int
    length: int  # the encoder's: of the latest literal, and how usual that has been
    steady: int
    splits: bool  # the encoder's: it tells sources apart, though it is no tag
    prefers_shared: bool


class Draft(Struct):
    """How a decimal differs from its model's style. The encoder works this out before it codes."""

    bits: int  # the number in the model's units, or its float64's bits
    correction: int
    shift: int
    scale: int
    digits: int


class CoderState(Struct):
    """A segment's tables, chances and counts. Zeros are the state at a keyframe."""

    coder: RangeCoder
    draft: Draft
    chances: Annotated[Array, np.int32, HASHED_AT + (1 << HASHED_BITS) + 64]
    fixed: Annotated[Array, np.uint8, limits.MAX_FIXED_BYTES]
    slots: Annotated[Array, Slot, limits.MAX_SLOTS]
    templates: Annotated[Array, TemplateEntry, limits.MAX_TEMPLATES]
    fields: Annotated[Array, Field, limits.MAX_FIELDS]
    sources: Annotated[Array, Source, limits.MAX_SERIES + 1]
    models: Annotated[Array, FieldModel, limits.MAX_MODELS]
    model_index: Index
    source_index: Index  # the encoder's only
    strings: Strings
    plans: Annotated[Array, np.int64, 2 * PLACEMENTS]  # the small ones, then the full ones
    max_channels: int
    full: int  # the first so many channels get the full plan
    full_misses: int  # a model earns a channel by missing so often
    small_misses: int
    enveloped: bool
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
