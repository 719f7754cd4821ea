"""Compressed files: `pack` writes one, `unpack` decodes it, `export` writes it out, `inspect` checks it."""
