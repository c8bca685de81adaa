"""What retape raises. Each is a RuntimeError, and also the built-in that PyTorch uses for it."""

import builtins


class Error(RuntimeError):
    """The base of them all. A call that raises leaves its operands as they were."""


class ShapeError(Error, builtins.ValueError):
    """Sizes, ranks or strides that do not suit the op."""


class DTypeError(Error, TypeError, NotImplementedError):
    """An element type that does not suit the op."""


class IndexError(Error, builtins.IndexError):
    """An index or a dim that is out of range."""


class ValueError(Error, builtins.ValueError):
    """Any other argument with a value that makes no sense."""


class DeviceError(Error):
    """Mixed devices, a plugin that cannot be loaded, or a kernel that a device lacks."""


class AutogradError(Error):
    """A gradient that cannot be recorded or computed."""


class LinAlgError(Error):
    """A matrix that is singular, not positive-definite or not finite."""


class DistributedError(Error):
    """Ranks that disagree, wait in vain, or learn that another has failed."""


class IoError(Error, OSError):
    """A file that is missing or damaged."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation that failed even after the caches were emptied."""
