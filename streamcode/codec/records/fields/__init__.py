"""The models of a record's fields, and the coding of their tokens.

Each `code_` step serves both directions: an encoder passes the value to write, and a decoder gets it back.

Their common parameters:
    state: The segment's `CoderState`.
    data: The range coder's bytes.
    field: The number of the slot's field.
    model: The `FieldModel` that codes this token.
    shared: Whether that is the field's shared model, and not the source's own.
    token: The token, which a decoder fills in.
"""
