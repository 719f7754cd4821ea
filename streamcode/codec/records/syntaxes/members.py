"""A schema as a graph of members: in Python, and as the structs that kernels read."""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from streamcode.codec.records.memory import wide
from streamcode.codec.records.syntaxes import lexer as lex
from streamcode.codec.records.syntaxes import roles
from streamcode.codec.records.tokens import SLACK, Token
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.structs import Array, Int32, Struct, UInt8

MAX_MEMBERS, MAX_NAME_BYTES, MAX_SCHEMAS = 1 << 18, 1 << 22, 4096

# Shapes. A FILE holds Protobuf messages. Member 0 is UNKNOWN, and stands for all that no schema describes.
UNKNOWN, NUMBER, STRING, RECORD, FILE, ARRAY, MAP, UNION, NULL, FIXED = range(10)

# Flags. An IMPLICIT member is left out when it is zero. A PAIR is a key and a value, and the key names the
# field. An INDEXED list has a field for each place. DATATYPE gives the type of a TYPED integer that follows.
# A DEFAULTED member is zero if it is left out, but most writers put it in.
REPEATED, IMPLICIT, HIDDEN, PAIR, INDEXED, DATATYPE, TYPED, DEFAULTED = (1 << n for n in range(8))


@dataclass(eq=False)
class Type:
    """A member of a schema, with its type. Members of one named type share their list of `children`.

    Attributes:
        shape: What it is made of.
        spelling: For a number or a string, how that is written.
        children: A record's fields, a union's branches, an array's one item, or an enum's symbols.
        inner: The messages that a Protobuf file or message declares.
        name: The name of its field. A symbol's is its number, `=` and its text.
        number: Its Protobuf field number, a symbol's value, or the size of fixed bytes.
        role: That of its tokens.
        flags: See above.
        telling: Bits of evidence that a message which has this member is of a known schema.
    """

    shape: int
    spelling: int = 0
    children: list["Type"] = field(default_factory=list)
    inner: list["Type"] = field(default_factory=list)
    name: str = ""
    number: int = 0
    role: int = roles.VALUE
    flags: int = 0
    telling: int = 0


class Member(Struct):
    """A `Type`. Its children and inner messages are ranges of the table."""

    spelling: int
    number: int
    digest: int  # of its children's names
    name: Int32
    length: Int32
    start: Int32
    stop: Int32
    inner: Int32
    inner_stop: Int32
    shape: UInt8
    role: UInt8
    flags: UInt8
    telling: UInt8


class Schemas(Struct):
    members: Annotated[Array, Member, MAX_MEMBERS]
    names: Annotated[Array, np.uint8, MAX_NAME_BYTES + SLACK]
    ids: Annotated[Array, np.int64, MAX_SCHEMAS]
    roots: Annotated[Array, np.int64, MAX_SCHEMAS]
    count: int
    default: int  # the root for values that name no schema, or none that is known
    otlp: int
    remote_write: int
    sparkplug: int


@inline
def field_of(lexer: lex.Lexer, schemas: Schemas, parent: int, member: Member) -> int:
    """Return the field that `member` has under `parent`."""
    kind = lex.HIDDEN if member.flags & HIDDEN else lex.KEY
    return lex.child(lexer, parent, kind, schemas.names, wide(member.name), wide(member.length))


@noinline
def name_symbol(lexer: lex.Lexer, schemas: Schemas, member: Member, token: Token, number: int) -> None:
    """Put the symbol of an enum's `token` in the trie, under a field for this version of the enum."""
    token.field = field = lex.numbered(lexer, wide(token.field), lex.HIDDEN, member.digest)
    likely = member.start + number if 0 <= number < member.stop - member.start else member.start
    for place in range(likely if schemas.members[likely].number == number else member.start, member.stop):
        if schemas.members[place].number == number:
            field_of(lexer, schemas, field, schemas.members[place])
            return
