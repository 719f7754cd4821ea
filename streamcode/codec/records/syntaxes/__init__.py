"""Records' bytes to tokens and back, a file for each syntax."""
