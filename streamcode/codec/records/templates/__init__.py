"""Templates: a record's fixed bytes, with slots for its numbers, times and text."""
