"""Protobuf's wire format, with or without a schema.

A schema gives fields their names and types, and gives a token to each zero that was left out. Without one, a
field is named by its number, and its bytes are judged: see `_guess_bytes`.
"""

from streamcode.codec.records.memory import peek, wide
from streamcode.codec.records.syntaxes import binary, chars, members, roles, spellings
from streamcode.codec.records.syntaxes import lexer as lex
from streamcode.codec.records.syntaxes.binary import read_fixed, read_varint
from streamcode.codec.records.syntaxes.members import Member, Schemas
from streamcode.codec.records.tokens import DECIMAL, ROOT, Text, Token, Tokens
from streamcode.kernels.jit import inline, noinline

_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5  # the wire types
_LAST_NUMBER = (1 << 29) - 1
_LIKELY_FIRST, _LIKELY_NUMBER = 128, 1 << 14  # a field's number is below these, unless a schema says so
_DOUBLE = spellings.FLOAT_LITTLE | 8 << spellings.WIDTH_AT
_FLOAT = spellings.FLOAT_LITTLE | 4 << spellings.WIDTH_AT
_STRING, _BYTES = spellings.VARINT_SIZE, spellings.VARINT_SIZE | spellings.BYTES
_MESSAGE = -1
ALL_EVIDENCE = 3


@inline
def _read_field(text: Text, at: int, end: int) -> tuple[int, int, int, int]:
    """Return a field's tag, and where that ends, its content starts and the field ends: -1 if unsound."""
    tag, body = read_varint(text, at, end)
    wire, start, stop = tag & 7, body, -1
    if (wire == _VARINT) | (wire == _SIZED):
        size, stop = read_varint(text, body, end)
        if wire == _SIZED and stop >= 0:
            start, stop = stop, stop + size if 0 <= size <= end - stop else -1
    elif (wire == _FIXED64) | (wire == _FIXED32):
        stop = body + (8 if wire == _FIXED64 else 4)
    return tag, body, start, stop if body >= 0 and stop <= end and 0 < tag >> 3 <= _LAST_NUMBER else -1


@noinline
def looks_like_message(text: Text, at: int, end: int) -> bool:
    """Are these bytes whole fields, with numbers that people use?"""
    limit = _LIKELY_FIRST
    while 0 <= at < end:
        tag, _, _, at = _read_field(text, at, end)
        at, limit = at if tag >> 3 < limit else -1, _LIKELY_NUMBER
    return at == end


@noinline
def tokenize(
    lexer: lex.Lexer,
    schemas: Schemas,
    text: Text,
    tokens: Tokens,
    at: int,
    end: int,
    root: int,
    unlisted: int,
) -> int:
    """Mark the fields of the message `root`, or 0 without a schema. Others get the role `unlisted`."""
    depth, datatype = 0, 0
    scope = _enter(lexer, 0, schemas.members[root], ROOT, end, roles.VALUE, False)
    while not lexer.failed:
        if at == scope.end:
            if scope.cursor < scope.stop:
                _find_member(lexer, schemas, tokens, scope, at, _LAST_NUMBER + 1)
            if depth == 0:
                break
            lex.close(lexer, tokens, scope, at)
            depth, datatype = depth - 1, 0
            scope = lexer.scopes[depth]
            continue
        tag, body, start, stop = _read_field(text, at, scope.end)
        if stop < 0:
            lexer.failed = True
            break
        number, wire = tag >> 3, tag & 7
        place = scope.cursor
        if place < scope.stop and schemas.members[place].number == number:
            scope.cursor += 1
        else:
            place = _find_member(lexer, schemas, tokens, scope, at, number) if scope.start < scope.stop else 0
        member = schemas.members[place]
        if member.length:
            field, role = members.field_of(lexer, schemas, scope.node, member), wide(member.role)
        else:
            field, role = lex.numbered(lexer, scope.node, lex.NUMBER, number), unlisted
        role = role if scope.role == roles.VALUE else scope.role
        spelling, repeated = member.spelling, member.flags & members.REPEATED > 0
        if member.shape == members.UNKNOWN:
            spelling = _guess_bytes(text, start, stop) if wire == _SIZED else _guess_number(text, start, wire)
            repeated = number == scope.last or read_varint(text, stop, scope.end)[0] == tag
        elif member.shape == members.RECORD:
            spelling = _MESSAGE
        if spelling == _MESSAGE and depth == lex.MAX_DEPTH - 1:
            spelling = _BYTES
        scope.last, lexer.telling, token = number, lexer.telling | member.telling, tokens[lexer.count]
        if wire != _SIZED:
            lexer.failed |= wire != _wire_of(spelling)
            binary.mark_number(lexer, text, tokens, start, stop, field, role, spelling)
            if member.flags & members.DATATYPE:
                datatype = peek(text, start)
            if member.flags and not lexer.failed:
                _refine(lexer, text, token, member, tag, body - at, datatype)
            if spelling & spellings.MEANING == spellings.SYMBOL and not lexer.failed:
                members.name_symbol(lexer, schemas, member, token, read_varint(text, start, stop)[0])
        elif spelling == _MESSAGE:
            closes = not roles.TAGS >> role & 1  # a tag's length is the same throughout its series
            if closes:
                opening = roles.OPEN if repeated else roles.NEST
                binary.mark_prefixed(lexer, tokens, body, start, start, field, opening, spellings.VARINT_SIZE)
            if member.flags & members.PAIR:
                key, _, name, after = _read_field(text, start, stop)
                kind = schemas.members[member.start]
                if kind.shape == members.NUMBER:
                    given = key == 8 | _wire_of(kind.spelling) and after >= 0
                    step = _read_key(text, name, after, kind.spelling) if given else 0
                    field, start = lex.numbered(lexer, field, lex.NUMBER, step), after if given else start
                elif key == 8 | _SIZED and after >= 0:
                    field, start = lex.child(lexer, field, lex.KEY, text, name, after - name), after
                    if role == roles.TAG and lexer.nodes[field].meaning == lex.METRIC:
                        role, lexer.telling = roles.METRIC, lexer.telling | 2
            depth += 1
            scope, stop = _enter(lexer, depth, member, field, stop, role, closes), start
        elif spelling & spellings.PREFIX:
            binary.mark_prefixed(lexer, tokens, body, start, stop, field, role, spelling)
            if spelling & spellings.KIND:
                binary.set_if_exact(lexer, text, token, _read_timestamp(text, start, stop))
        else:
            lexer.failed |= not repeated and member.shape != members.UNKNOWN
            _mark_packed(lexer, text, tokens, body, start, stop, field, role, spelling, member)
        if repeated and not roles.STRUCTURE >> token.role & 1 and spelling != _MESSAGE:
            token.spelling |= spellings.LISTED
        at = stop
    return lex.SURE if root else lex.NUMERIC


@inline
def _enter(
    lexer: lex.Lexer, depth: int, message: Member, field: int, end: int, role: int, closes: bool
) -> lex.Scope:
    scope = lex.enter(lexer, depth, field, False, closes)
    scope.start = scope.cursor = message.start
    scope.stop, scope.end, scope.role, scope.last = message.stop, end, role, 0
    return scope


@noinline
def _read_key(text: Text, at: int, end: int, spelling: int) -> int:
    """Read the whole number that is a map's key."""
    width = spellings.width_of(spelling)
    if width > 0:
        number = read_fixed(text, at, width, False)
        return binary.unsigned(number, width) if spelling & spellings.UNSIGNED else number
    number = read_varint(text, at, end)[0]
    return spellings.unzigzag(number) if spelling & spellings.KIND == spellings.ZIGZAG else number


@inline
def _wire_of(spelling: int) -> int:
    if spelling == _MESSAGE or spelling & spellings.PREFIX:
        return _SIZED
    width = spellings.width_of(spelling)
    return _FIXED64 if width == 8 else _FIXED32 if width == 4 else _VARINT


@noinline
def _find_member(
    lexer: lex.Lexer, schemas: Schemas, tokens: Tokens, scope: lex.Scope, at: int, number: int
) -> int:
    """Return the place of the field `number`, or 0, and mark the zeros that were left out before it."""
    while scope.cursor < scope.stop and schemas.members[scope.cursor].number <= number:
        member = schemas.members[scope.cursor]
        scope.cursor += 1
        if member.number == number:
            return scope.cursor - 1
        if _is_left_out(lexer, member):
            tag, role = member.number << 3 | _wire_of(member.spelling), wide(member.role)
            field, spelling = members.field_of(lexer, schemas, scope.node, member), member.spelling
            role = role if scope.role == roles.VALUE else scope.role
            token = lex.mark(lexer, tokens, at, at, field, role, spelling | tag << spellings.TAG_AT)
            binary.set_integer(token, 0)
            if spelling & spellings.MEANING == spellings.SYMBOL:
                members.name_symbol(lexer, schemas, member, token, 0)
    for place in range(scope.cursor - 1, scope.start - 1, -1):
        if schemas.members[place].number <= number:
            found = schemas.members[place].number == number
            lexer.failed |= found and _is_left_out(lexer, schemas.members[place])  # it was taken for a zero
            return int(place * found)
    return 0


@inline
def _is_left_out(lexer: lex.Lexer, member: Member) -> bool:
    implicit = member.flags & (members.IMPLICIT | members.DEFAULTED) > 0 and member.shape == members.NUMBER
    return implicit and lexer.fills_zeros and 0 < member.number <= _LAST_NUMBER


@inline
def _refine(
    lexer: lex.Lexer, text: Text, token: Token, member: Member, tag: int, length: int, datatype: int
) -> None:
    """Let a number that could be left out share its slot with zero, and sign Sparkplug's short integers."""
    shares = member.flags & members.IMPLICIT > 0 and _is_left_out(lexer, member)
    if shares and token.kind == DECIMAL and token.number != 0:
        token.spelling |= tag << spellings.TAG_AT
        lex.take_prefix(token, length)
    elif member.flags & members.TYPED and 1 <= datatype <= 3:
        number = read_varint(text, token.start, token.start + token.length)[0]
        width = 4 if number >> 31 else 1 << datatype - 1
        if 0 <= number < 1 << 8 * width:
            token.spelling = spellings.WRAPPED | width << spellings.WIDTH_AT
            binary.set_integer(token, number << 64 - 8 * width >> 64 - 8 * width)


@inline
def _read_timestamp(text: Text, at: int, end: int) -> int:
    """Return a `google.protobuf.Timestamp` in nanoseconds."""
    number = 0
    while 0 <= at < end:
        unit = spellings.BILLION if peek(text, at) == 8 else 1
        part, at = read_varint(text, at + 1, end)
        number += part * unit
    return number


@noinline
def _mark_packed(
    lexer: lex.Lexer,
    text: Text,
    tokens: Tokens,
    head: int,
    at: int,
    end: int,
    field: int,
    role: int,
    spelling: int,
    member: Member,
) -> None:
    binary.mark_prefixed(lexer, tokens, head, at, at, field, roles.NEST, spellings.VARINT_SIZE)
    first, indexed = lexer.count, member.flags & members.INDEXED > 0
    spelling |= spellings.LISTED * (not indexed)
    while at < end and not lexer.failed:
        own = lex.numbered(lexer, field, lex.NUMBER, lexer.count - first) if indexed else field
        at = binary.mark_number(lexer, text, tokens, at, end, own, role, spelling)
    lex.mark(lexer, tokens, end, end, field, roles.CLOSE, 0)


@inline
def _is_float(text: Text, at: int, width: int) -> bool:
    """Is this zero, or a float of a likely size? Integers, seen as floats, are tiny or not finite."""
    last = read_fixed(text, at + width - 2, 2, False) & 0x7FFF
    power = (last >> 4) - 1023 if width == 8 else (last >> 7) - 127
    return abs(power) < (100 if width == 8 else 40) or read_fixed(text, at, width, False) << 1 == 0


@inline
def _guess_number(text: Text, at: int, wire: int) -> int:
    if wire == _VARINT:
        return spellings.VARINT
    width = 8 if wire == _FIXED64 else 4
    return (
        spellings.FLOAT_LITTLE if _is_float(text, at, width) else spellings.LITTLE
    ) | width << spellings.WIDTH_AT


@noinline
def _guess_bytes(text: Text, start: int, end: int) -> int:
    """Judge bytes that no schema describes: text, a message, packed floats or varints, or else just bytes."""
    odd = chars.CONTROL | chars.UNUSUAL
    plain = start == end or (peek(text, start) >= chars.SPACE and chars.seek(text, start, end, odd) == end)
    if not plain and looks_like_message(text, start, end):
        return _MESSAGE
    if plain and _is_utf8(text, start, end):
        return _STRING
    for width in (8, 4):
        at = start
        while (
            at + width <= end
            and _is_float(text, at, width)
            and (width == 4 or not _are_floats(text, start, end))
        ):
            at += width
        if at == end:
            return _DOUBLE if width == 8 else _FLOAT
    if looks_like_message(text, start, end):
        return _MESSAGE
    at, shortest, longest = start, 10, 0
    while 0 <= at < end:
        before, at = at, read_varint(text, at, end)[1]
        shortest, longest = min(shortest, at - before), max(longest, at - before)
    is_id = (
        (end - start == 8) | (end - start == 16) | (end - start == 32)
    )  # random bytes often pass for varints
    return spellings.VARINT if at == end and longest - shortest <= (0 if is_id else 2) else _BYTES


@inline
def _are_floats(text: Text, start: int, end: int) -> bool:
    """Do the first few pairs of floats, which also pass for doubles, have one size in both their halves?"""
    for at in range(start, min(end, start + 32) - 7, 8):
        if peek(text, at + 3) == 0 or abs((peek(text, at + 3) & 127) - (peek(text, at + 7) & 127)) > 4:
            return False
    return True


@inline
def _is_utf8(text: Text, at: int, end: int) -> bool:
    follow = 0
    for index in range(at, end):
        byte = peek(text, index)
        if (byte >> 6 == 2) != (follow > 0):
            return False
        follow = follow - 1 if follow else (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0)
    return follow == 0
