"""Text to columns to integers, entropy coders and frames."""
