"""Plain C kernels of every kind, and their races against compilers and libraries. ../README.md gives the method."""
