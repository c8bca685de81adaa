"""The ops of neural networks."""

from retape._C._functional import *  # noqa: F403
