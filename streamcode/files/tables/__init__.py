"""Tables of named columns, and how text becomes one: dialect, header, then type inference."""
