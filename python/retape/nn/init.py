"""First values for parameters. Each function overwrites a tensor, off the tape, and returns it."""

from retape._C._init import *  # noqa: F403
