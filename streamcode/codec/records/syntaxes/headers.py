"""Kafka's headers, as `batch.pack_headers` spells them. Each name is a field, so its values are modelled."""

from streamcode.codec.records.syntaxes import lexer as lex
from streamcode.codec.records.syntaxes import roles, spellings
from streamcode.codec.records.syntaxes.binary import read_varint
from streamcode.codec.records.tokens import HEADERS, TEXT, Text, Tokens
from streamcode.kernels.jit import noinline

_MOST_BYTES = 1 << 16
_MOST_HEADERS = 1024


@noinline
def tokenize(lexer: lex.Lexer, text: Text, tokens: Tokens, start: int, end: int) -> None:
    """Mark each header's value in `text[start:end]`, or else all of that as one text."""
    lex.begin(lexer, start)
    scope = lex.enter(lexer, 0, HEADERS, False, False)
    count, at = read_varint(text, start, end)
    lexer.failed = not 0 < count <= 2 * _MOST_HEADERS or at < 0 or end - start > _MOST_BYTES
    while at < end and not lexer.failed:
        size, name = read_varint(text, at, end)
        head = name + (size >> 1) if name >= 0 and 0 <= size <= 2 * (end - name) else -1
        size, at = read_varint(text, head, end)
        if at < 0 or not 0 <= size <= 2 * (end - at) + 1:
            lexer.failed = True
            break
        field = lex.distinct(lexer, scope, lex.child(lexer, HEADERS, lex.KEY, text, name, head - name))
        if size & 1:
            lex.mark(lexer, tokens, at, at, field, roles.UNSAMPLED, spellings.IN_HEADERS).kind = TEXT
            continue
        spelling = spellings.IN_HEADERS | spellings.ZIGZAG_SIZE
        lex.take_prefix(
            lex.mark(lexer, tokens, at, at + (size >> 1), field, roles.UNSAMPLED, spelling), at - head
        )
        at += size >> 1
    if lexer.failed or lexer.count == lexer.first:
        lex.retry(lexer)
        lex.mark(lexer, tokens, start, end, HEADERS, roles.UNSAMPLED, spellings.IN_HEADERS).kind = TEXT
