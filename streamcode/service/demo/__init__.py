"""The pipeline on made-up series or files, with no broker."""
