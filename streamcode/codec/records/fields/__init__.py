"""The models of a record's fields, and the coding of their tokens."""
