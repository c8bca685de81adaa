"""Linear algebra on matrices in the last two dims."""

from retape._C._linalg import *  # noqa: F403
from retape.errors import LinAlgError as LinAlgError
