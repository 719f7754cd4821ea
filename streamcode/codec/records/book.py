"""All that encoder and decoder learn between one keyframe and the next, as one record."""

import numpy as np

from streamcode.codec.entropy.rangecoder import CODER
from streamcode.codec.records.options import MAX_SERIES
from streamcode.codec.records.tables import INDEX, MAX_KEYS, STRINGS
from streamcode.codec.records.tokens import MAX_FIELDS, MAX_TEMPLATES
from streamcode.state import record

MAX_CELLS = MAX_KEYS
MAX_SLOTS = 1 << 20
MAX_FIXED_BYTES = 1 << 23

FIELD_CHANCES = 64
HASHED_BITS = 18
HEAD = MAX_FIELDS  # stands for a field in the contexts of a record's offset, source and template
HASHED_AT = (HEAD + 1) * FIELD_CHANCES

LAST, STEP, TIED = range(3)  # ways to guess a number: as before, one more step, or moved with the timestamp

ALONE, IN_ROW, IN_ARRAY = range(3)  # a slot's setting, which picks the plan of its channels
SETTINGS = 3

SLOT = record(
    start=np.int32,  # of the fixed text before it
    length=np.int32,
    field=np.int32,
    column=np.int16,  # its place among the template's values; for a loop, how many slots back it goes
    role=np.uint8,
    setting=np.uint8,
)
TEMPLATE = record(slot=np.int32, whole=np.uint8)  # `whole` is OPAQUE, CHUNK or 0
SOURCE = record(
    successor=np.int32,  # the other source that last came after it
    template=np.int32,
    channel=np.int32,  # the last that coded one of its tokens
    cell=np.int32,  # the cells of its first record, which hold its tags
    cell_end=np.int32,
)
CELL = record(
    last=np.int64,  # in units of ten to the `scale`; for a loop, the turns so far
    step=np.int64,  # for a loop, the turns it took last time
    stamp=np.int64,  # the record timestamp that `last` came with
    form=np.int32,
    other_form=np.int32,
    text=np.int32,
    channel=np.int32,  # its place in the pool, or 0 while it has none
    next=np.int32,  # the cell that came after it last time, which saves a search
    scale=np.int16,
    misses=np.int16,
    kind=np.uint8,
    digits=np.uint8,  # that a float from its channel is printed to; 0 for the fewest
    hits=np.uint8,  # a bit for each of the latest tokens, set if it was foreseen
    styles=np.uint8,  # the same for their styles
    magnitude=np.uint8,  # of its misses, in quarters of a bit
    coarse=np.uint8,  # the encoder's count of numbers in a row that a larger scale would have held
    seen=np.bool_,
    floating=np.bool_,
    tied=np.bool_,
    is_tag=np.bool_,
)
GUESSER = record(costs=(np.int32, 3), way=np.int32)
FIELD = record(
    common=CELL,  # follows the field in every source, and codes for those it suits better than their own
    for_own=GUESSER,
    for_common=GUESSER,
    bytes=np.int64,
    literal=np.int64,
    novel=np.int64,  # the encoder's counts of strings
    reused=np.int64,
    length=np.int64,  # the encoder's: of the latest literal, and how usual that has been
    steady=np.int64,
    splits=np.bool_,  # the encoder's: it tells sources apart, though it is no tag
    borrows=np.bool_,
)

# How a decimal differs from its cell's style. The encoder works this out before anything is coded.
DRAFT = record(bits=np.int64, correction=np.int64, shift=np.int64, scale=np.int64, digits=np.int64)

BOOK = record(
    coder=CODER,
    draft=DRAFT,
    chances=(np.int32, HASHED_AT + (1 << HASHED_BITS) + 64),
    fixed=(np.uint8, MAX_FIXED_BYTES),
    slots=(SLOT, MAX_SLOTS),
    templates=(TEMPLATE, MAX_TEMPLATES),
    fields=(FIELD, MAX_FIELDS),
    sources=(SOURCE, MAX_SERIES + 1),
    cells=(CELL, MAX_CELLS),
    cell_index=INDEX,
    source_index=INDEX,  # the encoder's only
    strings=STRINGS,
    plans=(np.int64, 2 * SETTINGS),  # the small ones, then the roomy ones
    max_channels=np.int64,
    roomy=np.int64,  # the first so many channels are roomy
    roomy_misses=np.int64,  # a cell earns a channel by missing so often
    small_misses=np.int64,
    enveloped=np.bool_,
    template_count=np.int64,
    source_count=np.int64,
    string_count=np.int64,  # that have been coded; the encoder's table runs ahead
    channel_count=np.int64,
    pool_used=np.int64,
    offset=np.int64,
    stamp=np.int64,
    source=np.int64,
    moves=np.int64,  # two bits for how each of the latest sources was named
    calm=np.int64,  # 1 if the token before was foreseen
    literal_at=np.int64,
    failed=np.bool_,
)
