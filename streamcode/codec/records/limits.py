"""The limits of the records format. They bound a decoder's memory, and size its tables."""

MAX_TOKENS = 1 << 18  # in a body
MAX_TEXT = 1 << 24  # the bytes of a frame's records
MAX_RECORD_BYTES = (1 << 31) - 1  # as in Kafka
MAX_EXPONENT = 280  # of a decimal: with 19 digits, it stays within float64
MAX_SCOPES = 96  # one within another
MAX_SERIES_FIELDS = 60  # that an encoder's options may name

# Of version 1's templates:
MAX_TEMPLATE_BYTES = 1 << 16
MAX_TEMPLATE_SLOTS = 4096
MAX_TEMPLATE_FIELDS = 1 << 14

# In a segment:
MAX_TEMPLATES = 4096
MAX_LAYOUTS = 2000  # of PCM
MAX_SLOTS = 1 << 20
MAX_FIXED_BYTES = 1 << 23  # the slots' text
MAX_FIELDS = 1 << 16
MAX_SERIES = 1 << 20
MAX_MODELS = 1 << 21
MAX_CHANNELS = 1 << 17
MAX_STRINGS = 1 << 20
MAX_STRING_BYTES = 1 << 26
MAX_PATTERNS = 4096
MAX_PATTERN_BYTES = 1024
MAX_PATTERN_RUNS = 62
