"""Reading records back from frames."""
