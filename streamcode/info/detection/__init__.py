"""Detection: decisions, diagnostic tests and alarm thresholds."""
