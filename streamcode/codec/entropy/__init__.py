"""The range coder, and probabilities that learn. It knows no model."""
