"""Avro's binary encoding, which shows no structure, and so is read by walking its schema.

A union's branch stays among the fixed bytes, so a null is one more way for the chain of slots to go.
"""

from streamcode.codec.records.memory import wide
from streamcode.codec.records.syntaxes import binary, members, roles, spellings
from streamcode.codec.records.syntaxes import lexer as lex
from streamcode.codec.records.syntaxes.members import Member, Schemas
from streamcode.codec.records.tokens import ROOT, TEXT, Text, Token, Tokens
from streamcode.kernels.jit import inline, noinline


@inline
def _read_long(lexer: lex.Lexer, text: Text, at: int, end: int) -> tuple[int, int]:
    number, at = binary.read_varint(text, at, end)
    lexer.failed |= at < 0
    return (spellings.unzigzag(number), at) if at >= 0 else (0, end)


@inline
def _read_extent(lexer: lex.Lexer, text: Text, at: int, end: int) -> tuple[int, int]:
    """Return where a string starts and stops."""
    size, start = _read_long(lexer, text, at, end)
    lexer.failed |= not 0 <= size <= end - start
    return (end, end) if lexer.failed else (start, start + size)


@noinline
def tokenize(
    lexer: lex.Lexer, schemas: Schemas, text: Text, tokens: Tokens, at: int, end: int, root: int
) -> int:
    """Mark the scalars of the one datum that `text[at:end]` must be, under the schema at `root`."""
    depth, scope = 0, lex.enter(lexer, 0, ROOT, False, False)
    scope.kind, scope.cursor, scope.stop = members.RECORD, root, root + 1
    while not lexer.failed:
        if scope.kind != members.RECORD and scope.left == 0:
            at = _next_block(lexer, text, tokens, scope, at, end)
        if scope.cursor == scope.stop:
            if depth == 0:
                break
            depth -= 1
            if scope.kind == members.ARRAY and lexer.scopes[depth].kind == members.ARRAY:
                _name_tuple(lexer, tokens, scope)
            lex.close(lexer, tokens, scope, at)
            scope = lexer.scopes[depth]
            continue
        member, field = schemas.members[scope.cursor], scope.node
        if scope.kind == members.RECORD:
            scope.cursor += 1
            field = members.field_of(lexer, schemas, field, member) if depth else field
        else:
            scope.left -= 1
        if scope.kind == members.MAP:
            start, at = _read_extent(lexer, text, at, end)
            field = lex.child(lexer, field, lex.KEY, text, start, at - start)
        while member.shape == members.UNION:
            branch, at = _read_long(lexer, text, at, end)
            lexer.failed |= not 0 <= branch < member.stop - member.start
            member = schemas.members[0 if lexer.failed else member.start + branch]
        if member.shape == members.NULL or (member.shape == members.RECORD and member.start == member.stop):
            lex.mark(lexer, tokens, at, at, field, roles.BLANK, 0)
        elif members.RECORD <= member.shape <= members.MAP:
            is_item = scope.kind != members.RECORD
            if is_item:
                opens = scope.kind == members.ARRAY and (member.shape != members.ARRAY or lexer.asks)
                lex.mark(lexer, tokens, at, at, field, roles.OPEN if opens else roles.NEST, 0)
            depth += 1
            scope = lex.enter(lexer, depth, field, False, is_item)
            scope.kind, scope.cursor, scope.stop, scope.left = member.shape, member.start, member.stop, 0
        elif not lexer.failed:
            token = tokens[lexer.count]
            at = _mark_scalar(lexer, schemas, text, tokens, at, end, field, member)
            token.spelling |= spellings.LISTED * (scope.kind == members.ARRAY)
    lexer.failed |= at != end
    return lex.SURE


@inline
def _next_block(lexer: lex.Lexer, text: Text, tokens: Tokens, scope: lex.Scope, at: int, end: int) -> int:
    """Start the next block of an array or a map, or use up the scope's one member if there is none."""
    if scope.items:
        lex.mark(lexer, tokens, at, at, scope.node, roles.CLOSE, 0)
    count, body = _read_long(lexer, text, at, end)
    scope.items, scope.left = 1, abs(count)
    if count == 0:
        scope.cursor = scope.stop
    elif count > 0:
        binary.mark_prefixed(lexer, tokens, at, body, body, scope.node, roles.NEST, spellings.ZIGZAG_COUNT)
    else:  # its size in bytes follows
        body = _read_long(lexer, text, body, end)[1]
        lex.mark(lexer, tokens, body, body, scope.node, roles.NEST, 0)
    return body


@noinline
def _name_tuple(lexer: lex.Lexer, tokens: Tokens, scope: lex.Scope) -> None:
    """End an array within an array, as `lexer.name_tuple` does. Its block's tokens lie around the rest."""
    for index in range(scope.first + 1, lexer.count - 1):
        token = tokens[index]
        if token.field != scope.node or (roles.STRUCTURE >> token.role & 1 and token.role != roles.BLANK):
            return
    lex.name_places(lexer, tokens, scope.node, scope.first + 1, lexer.count - scope.first - 2)


@inline
def _mark_scalar(
    lexer: lex.Lexer,
    schemas: Schemas,
    text: Text,
    tokens: Tokens,
    at: int,
    end: int,
    field: int,
    member: Member,
) -> int:
    role, spelling, token = wide(member.role), member.spelling, tokens[lexer.count]
    if member.shape == members.NUMBER:
        stop = binary.mark_number(lexer, text, tokens, at, end, field, role, spelling)
        if spelling & spellings.MEANING == spellings.SYMBOL and not lexer.failed:
            members.name_symbol(lexer, schemas, member, token, _read_long(lexer, text, at, end)[0])
    elif member.shape == members.FIXED:
        stop = min(at + member.number, end)
        lexer.failed |= stop - at != member.number
        lex.mark(lexer, tokens, at, stop, field, role, spelling).kind = TEXT
    else:
        start, stop = _read_extent(lexer, text, at, end)
        binary.mark_prefixed(lexer, tokens, at, start, stop, field, role, spelling)
        if spelling & spellings.KIND:
            _set_decimal(lexer, text, token)
    return stop


@noinline
def _set_decimal(lexer: lex.Lexer, text: Text, token: Token) -> None:
    """Read two's complement, which some writers make a byte longer than it need be."""
    binary.set_big_endian(lexer, text, token)
    if token.kind == TEXT and 0 < token.length <= spellings.WIDTH:
        token.spelling = token.spelling & ~spellings.KIND | spellings.BIG | token.length << spellings.WIDTH_AT
        binary.set_big_endian(lexer, text, token)
