"""Compressed files: packing, unpacking and inspection."""
