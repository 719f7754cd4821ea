"""What only the record encoder runs: scanning, and its choices of templates, sources and plans."""
