"""The syntaxes, in the order in which they are tried. A new one is a module, and its entry in `SYNTAXES`.

A syntax has three functions. The first two are kernel steps that encoders run on `text[at:end]`, where
`found` has the classes of `chars` that occur in it:

- `claims(text, at, end, found)` says whether the value is in this syntax. The last syntax needs none.
- `tokenize(lexer, text, tokens, at, end, found)` marks the value's slots with the steps of `lexer`, and
  returns how sure it is: `SURE`, `LIKELY` or `DOUBTFUL`.
- `name_slots(text, columns)` names the slots of a template's `text`, or returns None if that is in another
  syntax. `columns` are the names that the user gave. Decoders run it, since names are not stored.
"""

from collections.abc import Callable
from types import ModuleType

from streamcode.codec.records.syntaxes import delimited, json, line_protocol
from streamcode.codec.records.syntaxes.lexer import Lexer
from streamcode.codec.records.tokens import Text, Tokens
from streamcode.kernels.jit import inline

SYNTAXES = (json, line_protocol, delimited)

Tokenizer = Callable[[Lexer, Text, Tokens, int, int, int], int]


def _first_to_claim(syntax: ModuleType, *later: ModuleType) -> Tokenizer:
    """Chain the syntaxes into one step, since a kernel cannot loop over functions."""
    own: Tokenizer = syntax.tokenize
    if not later:
        return own
    claims, other = syntax.claims, _first_to_claim(*later)

    @inline
    def chained(lexer: Lexer, text: Text, tokens: Tokens, at: int, end: int, found: int) -> int:
        if claims(text, at, end, found):
            return own(lexer, text, tokens, at, end, found)
        return other(lexer, text, tokens, at, end, found)

    return chained


tokenize = _first_to_claim(*SYNTAXES)
