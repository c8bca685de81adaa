"""The global generators of `random` and NumPy, which datasets draw from, as a checkpoint's part."""

import importlib.util
import json
import random
import sys
from collections.abc import Mapping
from typing import Any

from retape import errors

# A generator that the program never uses is left out, so that equal runs save equal files.
_UNUSED = random.getstate()


class OtherGenerators:
    """Each one's state is a text in JSON."""

    def state_dict(self) -> dict[str, str]:
        states: dict[str, Any] = {}
        if random.getstate() != _UNUSED:
            states["random"] = random.getstate()
        if "numpy.random" in sys.modules:
            states["numpy"] = sys.modules["numpy.random"].get_state(legacy=False)
        return {
            name: json.dumps(state, separators=(",", ":"), default=lambda array: array.tolist())
            for name, state in states.items()
        }

    def check_state_dict(self, state_dict: Mapping[str, str]) -> None:
        """Tries the states, and puts the present ones back."""
        before = self.state_dict() | {"random": json.dumps(random.getstate())}
        try:
            self.load_state_dict(state_dict)
        except (TypeError, ValueError, LookupError, OverflowError) as error:
            raise errors.IoError(f"Checkpoint: a generator's state is damaged: {error}") from error
        finally:
            self.load_state_dict(before)

    def load_state_dict(self, state_dict: Mapping[str, str]) -> None:
        if "random" in state_dict:
            version, words, spare = json.loads(state_dict["random"])
            random.setstate((version, tuple(words), spare))
        if "numpy" in state_dict and importlib.util.find_spec("numpy"):
            importlib.import_module("numpy.random").set_state(json.loads(state_dict["numpy"]))
