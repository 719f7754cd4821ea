"""What only encoders run, and so may change freely: plans, surveys of grids, and policies."""
