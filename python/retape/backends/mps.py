"""Apple's GPUs, for which retape has no backend."""


def is_available() -> bool:
    return False


def is_built() -> bool:
    return False
