"""The read path: from a frames topic back to the original records, in a file or another topic."""
