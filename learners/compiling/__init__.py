"""How numba compiles the kernels, in which processes, and how they are kept on disk."""
