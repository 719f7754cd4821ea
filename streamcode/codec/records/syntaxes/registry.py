"""Tells which syntax a value is in, by trying those that its bytes allow. Only encoders run this.

A syntax is a module whose `tokenize` marks a value's tokens with the steps of `lexer`, sets the lexer's
`failed` if the value is not its own, and returns how sure it is. The outcome depends on nothing but the value
and the schemas, so that a record's series and time never depend on the records before it.
"""

import numpy as np

from streamcode.codec.records.memory import peek, wide
from streamcode.codec.records.syntaxes import (
    avro,
    chars,
    delimited,
    forms,
    items,
    json,
    line_protocol,
    members,
    protobuf,
    roles,
)
from streamcode.codec.records.syntaxes import lexer as lex
from streamcode.codec.records.syntaxes.binary import read_fixed, read_varint
from streamcode.codec.records.syntaxes.members import Schemas
from streamcode.codec.records.syntaxes.numbers import parse_number
from streamcode.codec.records.syntaxes.pairs import mark_pairs
from streamcode.codec.records.syntaxes.times import parse_time
from streamcode.codec.records.tokens import DECIMAL, TEXT, Text, Token, Tokens
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import read_word

_BYTE_ORDER_MARK = 0xEFBBBF  # which .NET producers write
_FRAMING = 5  # Confluent's bytes before a datum
_LIKELY_ID = 1 << 20  # a schema's id is below this, and not 0
_DEEPEST_MESSAGE = 8  # in a Protobuf file
_SHORT_TEXT = 12  # bytes to a token, at most, in a table without numbers; longer ones are taken for prose
_MOST_FIXED_BYTES = 1 << 22  # in one record
_WELCOME = 16  # values with a new field and no number; a later such field must come twice. A heuristic
_ODD = chars.CONTROL | chars.UNUSUAL


@inline
def read_value(lexer: lex.Lexer, schemas: Schemas, text: Text, tokens: Tokens, start: int, end: int) -> bool:
    """Mark the tokens of `text[start:end]`, and say whether it is in any syntax."""
    if start == end:  # all that Protobuf writes of a message of zeros
        file = schemas.members[schemas.default]
        is_proto = file.shape == members.FILE
        return is_proto and _read_message(lexer, schemas, text, tokens, end, end, wide(file.inner), False)
    first, at, last = peek(text, start), start, end
    while last > start and chars.class_of(text, last - 1) == chars.NEWLINE:
        last -= 1
    framed = first == 0 and end - start >= _FRAMING
    root = (
        _schema_of(schemas, read_fixed(text, start + 1, 4, True) & 0xFFFFFFFF) if framed else schemas.default
    )
    is_avro = root > 0 and schemas.members[root].shape != members.FILE
    if is_avro and _read_avro(lexer, schemas, text, tokens, start, end, root, framed):
        return True
    if framed:
        at += _FRAMING
    elif last - start > 3 and read_word(text, start) >> np.uint64(40) == np.uint64(_BYTE_ORDER_MARK):
        at += 3
    opens = at < last and not (framed and root != schemas.default) and json.claims(text, at, last)
    opens = opens and not (first <= chars.SPACE and chars.seek(text, at, end, _ODD) < end)
    if opens and _accept(lexer, text, tokens, json.tokenize(lexer, text, tokens, at, last), end):
        return True
    found = 0
    for index in range(start, last):
        found |= chars.class_of(text, index)
        if found & chars.CONTROL:
            break
    is_text = not found & _ODD and chars.SPACE <= first < 0x80
    if (root or not is_text) and _read_binary(lexer, schemas, text, tokens, start, end, root, is_text):
        return True
    if opens or found & chars.CONTROL:
        return False
    if line_protocol.claims(text, at, last, found):
        return _accept(lexer, text, tokens, line_protocol.tokenize(lexer, text, tokens, at, last, found), end)
    return _accept(lexer, text, tokens, delimited.tokenize(lexer, text, tokens, at, last, found), end)


@inline
def _schema_of(schemas: Schemas, schema_id: int) -> int:
    for index in range(schemas.count):
        if schemas.ids[index] == schema_id:
            return wide(schemas.roots[index])  # type: ignore[no-any-return]
    return schemas.default


@noinline
def _read_avro(
    lexer: lex.Lexer,
    schemas: Schemas,
    text: Text,
    tokens: Tokens,
    start: int,
    end: int,
    root: int,
    framed: bool,
) -> bool:
    """A bare datum may start with a zero too, so a value that names no known schema is tried both ways."""
    either = framed and root == schemas.default
    framed = framed and (not either or 0 < read_fixed(text, start + 1, 4, True) < _LIKELY_ID)
    for attempt in range(1 + either):
        at = start + _FRAMING * (framed != (attempt == 1))
        if _accept(lexer, text, tokens, avro.tokenize(lexer, schemas, text, tokens, at, end, root), end):
            return True
    return False


@noinline
def _read_binary(
    lexer: lex.Lexer,
    schemas: Schemas,
    text: Text,
    tokens: Tokens,
    at: int,
    end: int,
    root: int,
    is_text: bool,
) -> bool:
    first, member = peek(text, at), schemas.members[root]
    if first == 0 and end - at >= _FRAMING:
        lexer.unschooled, at, first = True, at + _FRAMING, 0
    if root and member.shape != members.FILE and lexer.unschooled:
        return False
    message = wide(member.inner) if member.shape == members.FILE else 0
    if lexer.unschooled:
        message, at = _choose_message(schemas, text, at, end, root)
    if at < 0 or (is_text and not protobuf.looks_like_message(text, at, end)):
        return False
    if message and _read_message(lexer, schemas, text, tokens, at, end, message, False):
        lexer.unschooled = False
        return True
    if is_text:
        return False
    # CBOR's short array of numbers from 24 up also passes for MessagePack's map with keys from 24 up.
    favours_cbor = first < 0x90 and peek(text, at + 1) & 0xDC == 0x18
    for cbor in (favours_cbor, not favours_cbor):
        if first >= 0x80 and _accept(
            lexer, text, tokens, items.tokenize(lexer, text, tokens, at, end, cbor), end
        ):
            return True
    if not protobuf.looks_like_message(text, at, end):
        return False
    inner = peek(text, max(read_varint(text, at + 1, end)[1], at))  # the first tag within the first field
    if (
        first == 0x0A
        and ((inner == 0x0A) | (inner == 0x12))
        and (
            _read_message(lexer, schemas, text, tokens, at, end, schemas.remote_write, True)
            or _read_message(lexer, schemas, text, tokens, at, end, schemas.otlp, True)
        )
    ):
        return True
    dated = first == 0x08 and read_varint(text, at + 1, end)[1] == at + 7 and peek(text, at + 7) == 0x12
    if (dated or first == 0x12) and _read_message(
        lexer, schemas, text, tokens, at, end, schemas.sparkplug, True
    ):
        return True
    return _read_message(lexer, schemas, text, tokens, at, end, 0, False)


@inline
def _choose_message(schemas: Schemas, text: Text, at: int, end: int, root: int) -> tuple[int, int]:
    """Follow Confluent's message indexes. Return the message, or 0, and where its bytes start, or -1."""
    count, at = read_varint(text, at, end)
    if count & 1 or not 0 <= count <= 2 * _DEEPEST_MESSAGE:
        return 0, -1
    for _ in range(max(count >> 1, 1)):
        index, member = 0, schemas.members[root]
        if count:
            index, at = read_varint(text, at, end)
        root = member.inner + (index >> 1) if 0 <= index >> 1 < member.inner_stop - member.inner else 0
    return root, at


@noinline
def _read_message(
    lexer: lex.Lexer,
    schemas: Schemas,
    text: Text,
    tokens: Tokens,
    at: int,
    end: int,
    message: int,
    known: bool,
) -> bool:
    """Read Protobuf. If that fails, fields out of order may be why, so it tries again without their zeros."""
    for attempt in range(2 if message and not known else 1):
        lexer.fills_zeros, unlisted = attempt == 0, roles.UNSAMPLED if known else roles.VALUE
        confidence = protobuf.tokenize(lexer, schemas, text, tokens, at, end, message, unlisted)
        lexer.failed |= known and lexer.telling != protobuf.ALL_EVIDENCE
        if _accept(lexer, text, tokens, confidence, end):
            return True
    return False


@noinline
def _accept(lexer: lex.Lexer, text: Text, tokens: Tokens, confidence: int, end: int) -> bool:
    """Parse the tokens that a syntax has marked, and say whether to keep them. If not, undo its work."""
    numbers = filled = seen = 0
    fixed = end - lexer.done
    for index in range(lexer.first, lexer.first if lexer.failed else lexer.count):
        token = tokens[index]
        fixed, seen = fixed + token.gap, seen | 1 << token.role
        if not roles.STRUCTURE >> token.role & 1:
            parse(text, token)
            numbers, filled = numbers + (token.kind == DECIMAL), filled + 1
    if fixed > _MOST_FIXED_BYTES and not lexer.failed:
        lexer.failed = lexer.too_large = True
    if confidence == lex.DOUBTFUL:
        lexer.failed |= numbers == 0 or 3 * numbers < filled
    elif numbers == 0 and confidence != lex.SURE:
        lexer.failed |= confidence == lex.NUMERIC or filled < 3 or end - lexer.start > _SHORT_TEXT * filled
    if seen >> roles.OPEN & 1 and not lexer.failed and not lexer.telling:
        mark_pairs(lexer, tokens)
    is_new = lexer.index.count > lexer.nodes_before
    if is_new and not (lexer.failed or numbers or lexer.asks or seen & (roles.TAGS | 1 << roles.OPEN)):
        path = lexer.index.entries[lexer.index.count - 1].key
        lexer.wordy += 1
        lexer.failed = lexer.wordy > _WELCOME and lexer.welcomed[path & 0xFFFF] != path >> 16 & 255 | 1
        lexer.welcomed[path & 0xFFFF] = path >> 16 & 255 | 1
    if not lexer.failed:
        return True
    lex.retry(lexer)
    return False


@inline
def parse(text: Text, token: Token) -> None:
    """Make a token that is still unparsed a decimal, if it is a number or a time, and otherwise text."""
    if token.kind != lex.UNPARSED:
        return
    start, end = token.start, token.start + token.length
    at = chars.skip(text, start, min(end, start + forms.PAD), chars.BLANK)
    token.kind = TEXT
    if at < end and (parse_number(text, at, end, token) or parse_time(text, at, end, token)):
        token.kind = DECIMAL
        token.form |= at - start << forms.PAD_AT
