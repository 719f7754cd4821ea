"""WAV, PCM, CSV, Parquet and npy files."""
