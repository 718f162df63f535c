"""Plain C kernels of every kind, and their race against compilers and libraries. run_suite.py is the command."""
