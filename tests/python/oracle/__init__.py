"""Compares ops and their first two derivatives with mpmath, at zeros, infinities and extreme sizes.

Each file named cases_*.py here has a list CASES, and case.py says what a case holds. To run some:

    ./dev test-python tests/python/oracle -k "pow or hypot"

RETAPE_TEST_DEVICE names the device. ORACLE_SHOW sets how many wrong numbers a failure prints.
"""

from .case import Case, Entry, Miss
from .formats import FLOAT32, FLOAT64, INF, Format, signed

__all__ = ["FLOAT32", "FLOAT64", "INF", "Case", "Entry", "Format", "Miss", "signed"]
