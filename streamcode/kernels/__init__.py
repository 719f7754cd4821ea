"""What kernels are made of: compile options, the cache, structs, vectors and scalar steps."""
