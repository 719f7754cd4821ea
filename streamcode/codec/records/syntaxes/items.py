"""MessagePack and CBOR (RFC 8949): trees of items, each with a head that gives its type and size.

Fields are named as in JSON. A size that is not written in the shortest way stays among the fixed bytes.
"""

from streamcode.codec.records.memory import peek
from streamcode.codec.records.syntaxes import binary, forms, roles, spellings
from streamcode.codec.records.syntaxes import lexer as lex
from streamcode.codec.records.syntaxes.binary import read_fixed, unsigned
from streamcode.codec.records.syntaxes.decimals import count_digits
from streamcode.codec.records.tokens import DECIMAL, ROOT, Text, Token, Tokens
from streamcode.kernels.jit import inline, noinline

# The first seven are CBOR's major types.
_NATURAL, _NEGATIVE, _BYTES, _TEXT, _ARRAY, _MAP, _TAG, _FLOAT, _BOOLEAN, _NIL, _TIME, _BAD = range(12)
_BREAK, _INDEFINITE, _PAIR = 0xFF, -1, 0x82
_NO_TAG, _EPOCH, _FRACTION, _BIG_FLOAT, _RATIO = -1, 1, 4, 5, 30  # CBOR's tags
_PREFIXES = (
    *(spellings.MSGPACK_BYTES, spellings.MSGPACK_TEXT, spellings.MSGPACK_ARRAY, spellings.MSGPACK_MAP),
    *(spellings.CBOR_BYTES, spellings.CBOR_TEXT, spellings.CBOR_ARRAY, spellings.CBOR_MAP),
)


@inline
def _sized(kind: int, text: Text, at: int, width: int) -> tuple[int, int, int]:
    return kind, unsigned(read_fixed(text, at + 1, width, True), width), at + 1 + width


@inline
def _msgpack_head(text: Text, at: int) -> tuple[int, int, int]:
    """Return an item's type, its number or size, and where its head ends."""
    byte = peek(text, at)
    if byte < 0x80 or byte >= 0xE0:
        return (_NATURAL, byte, at + 1) if byte < 0x80 else (_NEGATIVE, byte - 256, at + 1)
    if byte < 0xC0:
        return (_TEXT, byte & 31, at + 1) if byte >= 0xA0 else (_MAP - (byte >= 0x90), byte & 15, at + 1)
    if byte < 0xC4:
        return _NIL if byte == 0xC0 else _BAD if byte == 0xC1 else _BOOLEAN, 0, at + 1
    if byte < 0xCA:  # an extension is its type and its bytes, which stay together
        kind, size, body = _sized(_BYTES, text, at, 1 << (byte - 0xC4) % 3)
        return kind, size + (byte >= 0xC7), body
    if byte < 0xCC:
        return _FLOAT, 4 << byte - 0xCA, at + 1
    if byte < 0xD0:
        return _sized(_NATURAL, text, at, 1 << byte - 0xCC)
    if byte < 0xD4:
        return _NEGATIVE, read_fixed(text, at + 1, 1 << byte - 0xD0, True), at + 1 + (1 << byte - 0xD0)
    if byte < 0xD9:
        is_time = 0xD6 <= byte <= 0xD7 and peek(text, at + 1) == 0xFF
        return _TIME if is_time else _BYTES, 1 << byte - 0xD4, at + 2
    if byte < 0xDC:
        return _sized(_TEXT, text, at, 1 << byte - 0xD9)
    return _sized(_ARRAY if byte < 0xDE else _MAP, text, at, 2 << (byte & 1))


@inline
def _cbor_head(text: Text, at: int) -> tuple[int, int, int]:
    major, minor = peek(text, at) >> 5, peek(text, at) & 31
    if major == 7:
        kind = (
            _FLOAT if 25 <= minor <= 27 else _BOOLEAN if 20 <= minor <= 21 else _NIL if minor < 24 else _BAD
        )
        return kind, 1 << (minor & 3), at + 1
    if minor >= 28:
        return major if minor == 31 and _ARRAY <= major <= _MAP else _BAD, _INDEFINITE, at + 1
    kind, number, body = (major, minor, at + 1) if minor < 24 else _sized(major, text, at, 1 << minor - 24)
    if number < 0 and major != _NATURAL:
        return _BAD, 0, body
    return kind, ~number if major == _NEGATIVE else number, body


@noinline
def tokenize(lexer: lex.Lexer, text: Text, tokens: Tokens, at: int, end: int, cbor: bool) -> int:
    """Mark the scalars of the one map or array that `text[at:end]` must be."""
    depth, scope = 0, lex.enter(lexer, 0, ROOT, False, False)
    scope.left, scope.role, is_key, tag, places = 1, roles.VALUE, False, _NO_TAG, 0
    while not lexer.failed:
        broken = scope.left < 0 and (is_key or scope.is_array) and at < end and peek(text, at) == _BREAK
        if scope.left == 0 or broken:
            at += broken
            if depth == 0:
                break
            depth -= 1
            if scope.is_array and lexer.scopes[depth].is_array:
                lex.name_tuple(lexer, tokens, scope)
            lex.close(lexer, tokens, scope, at)
            scope = lexer.scopes[depth]
            is_key = not scope.is_array
            continue
        kind, size, body = _cbor_head(text, at) if cbor else _msgpack_head(text, at)
        has_bytes = (kind == _BYTES) | (kind == _TEXT) | (kind == _FLOAT) | (kind == _TIME)
        is_container = _ARRAY <= kind <= _MAP
        if kind == _BAD or body > end or ((has_bytes or is_container) and size > end - body):
            lexer.failed = True
        elif kind == _TAG:
            at, tag = body, size
            if tag == _FRACTION:
                at, tag, places = _open_fraction(text, at, end)
            continue
        elif is_key:
            lexer.failed = kind != _TEXT and kind > _NEGATIVE
            if kind == _TEXT:
                field = lex.child(lexer, scope.node, lex.KEY, text, body, size)
            else:
                field = lex.numbered(lexer, scope.node, lex.NUMBER, size)
            scope.member, is_key, at = lex.distinct(lexer, scope, field), False, body + size * has_bytes
        else:
            lexer.failed = depth == 0 and not is_container
            scope.left -= scope.left > 0
            if scope.is_array:
                group = lex.CONTAINER if is_container else lex.QUOTED if _BYTES <= kind <= _TEXT else lex.BARE
                digits = count_digits(size) * (kind == _NATURAL)
                lex.next_element(lexer, tokens, scope, group * (kind != _NIL), digits)
            if is_container:
                role = roles.OPEN if scope.is_array and (kind == _MAP or lexer.asks) else roles.NEST
                _mark_sized(lexer, text, tokens, at, body, body, scope.member, role, kind + 4 * cbor, size)
                is_number = (tag == _FRACTION) | (tag == _BIG_FLOAT) | (tag == _RATIO)
                depth += 1
                scope = lex.enter(lexer, depth, scope.member, kind == _ARRAY, True)
                scope.left, scope.role = size, roles.UNSAMPLED if is_number else roles.VALUE
            else:
                token = tokens[lexer.count]
                _mark_scalar(lexer, text, tokens, at, body, scope.member, kind, size, cbor)
                is_tagged = tag != _NO_TAG or places > 0 or scope.role != roles.VALUE
                if is_tagged and (kind <= _NEGATIVE or kind == _FLOAT):
                    _heed_tag(token, tag, places)
                elif cbor and kind == _FLOAT and not lexer.failed:
                    binary.share_float_widths(lexer, text, token)
                token.spelling |= spellings.LISTED * (scope.is_array and kind != _NIL)
            is_key, at = not scope.is_array, body + size * has_bytes
        tag, places = _NO_TAG, 0
    lexer.failed |= at != end
    return lex.NUMERIC


@noinline
def _open_fraction(text: Text, at: int, end: int) -> tuple[int, int, int]:
    """Pass over a decimal fraction's exponent if it suits a scale. Return the place, tag and scale."""
    if at + 2 < end and peek(text, at) == _PAIR:
        kind, power, after = _cbor_head(text, at + 1)
        fits = -spellings.SCALE <= power < 0 if kind == _NEGATIVE else kind == _NATURAL and power == 0
        if fits and after < end and peek(text, after) >> 5 <= _NEGATIVE:
            return after, _NO_TAG, -power
    return at, _FRACTION, 0


@noinline
def _heed_tag(token: Token, tag: int, places: int) -> None:
    """A tagged number is a decimal with so many `places`, or a time, or else a part of something unknown."""
    is_epoch = token.number > 0 and -9 <= token.exponent <= 11 - count_digits(token.number)
    if places:
        token.spelling |= places << spellings.SCALE_AT
        token.exponent -= places * (token.number != 0)
    elif tag == _EPOCH and token.kind == DECIMAL and is_epoch:
        token.spelling, token.form, token.free = token.spelling | spellings.TIME, forms.TIME, 0
    else:
        token.role = roles.UNSAMPLED


@inline
def _mark_sized(
    lexer: lex.Lexer,
    text: Text,
    tokens: Tokens,
    at: int,
    body: int,
    end: int,
    field: int,
    role: int,
    which: int,
    size: int,
) -> None:
    prefix, meaning = _PREFIXES[which - _BYTES], spellings.BYTES * (which & 3 == _BYTES)
    shortest = size >= 0 and spellings.put_prefix(lexer.scratch, 0, prefix, size) == body - at
    shortest = shortest and lexer.scratch[0] == peek(text, at)
    binary.mark_prefixed(
        lexer, tokens, at if shortest else body, body, end, field, role, prefix * shortest | meaning
    )


@inline
def _mark_scalar(
    lexer: lex.Lexer,
    text: Text,
    tokens: Tokens,
    at: int,
    body: int,
    field: int,
    kind: int,
    size: int,
    cbor: bool,
) -> None:
    role, width = roles.VALUE, size << spellings.WIDTH_AT
    if kind <= _NEGATIVE:
        spelling = spellings.CBOR_INT if cbor else spellings.MSGPACK_INT
        token = lex.mark(lexer, tokens, at, body, field, role, spelling)
        if body == at + 1:
            binary.set_integer(token, size)
        else:
            binary.set_if_exact(lexer, text, token, size)
        if token.kind != DECIMAL and not (cbor and kind == _NEGATIVE):  # it is wider than it need be
            token.spelling = spellings.BIG | body - at - 1 << spellings.WIDTH_AT
            token.spelling |= spellings.UNSIGNED * (kind == _NATURAL)
            token.start, token.length, token.gap = at + 1, token.length - 1, token.gap + 1
            binary.set_integer(token, size)
    elif kind <= _TEXT:
        _mark_sized(lexer, text, tokens, at, body, body + size, field, role, kind + 4 * cbor, size)
    elif kind == _FLOAT:
        binary.mark_number(lexer, text, tokens, body, body + size, field, role, spellings.FLOAT_BIG | width)
    elif kind == _BOOLEAN:
        spelling = spellings.BIG | 1 << spellings.WIDTH_AT | spellings.UNSIGNED | spellings.BOOLEAN
        binary.mark_number(lexer, text, tokens, at, body, field, roles.UNSAMPLED, spelling)
    elif kind == _NIL:
        lex.mark(lexer, tokens, body, body, field, roles.BLANK, 0)
    elif size == 4:
        spelling = spellings.BIG | width | spellings.UNSIGNED | spellings.TIME
        binary.mark_number(lexer, text, tokens, body, body + size, field, role, spelling)
    else:
        spelling = spellings.MSGPACK_TIME | spellings.TIME | 9 << spellings.SCALE_AT
        word = read_fixed(text, body, 8, True)
        number = (word & (1 << 34) - 1) * spellings.BILLION + (word >> 34 & (1 << 30) - 1)
        binary.set_if_exact(
            lexer, text, lex.mark(lexer, tokens, body, body + 8, field, role, spelling), number
        )
