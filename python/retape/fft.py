"""Fourier transforms."""

from retape._C._fft import *  # noqa: F403
