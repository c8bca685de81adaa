import pytest

import retape


@pytest.fixture(autouse=True)
def seeded():
    """Each test draws the same numbers in every run, whichever others run before it."""
    retape.manual_seed(0)
