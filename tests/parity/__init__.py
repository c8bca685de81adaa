"""Holds retape's Python module to PyTorch. `./dev parity --help` says how to run it."""
