"""When two libraries count as refusing the same call."""


def describe_error(error: BaseException) -> str:
    first_line = str(error).partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:200]}"


def is_missing_name(error: BaseException) -> bool:
    """Whether the call failed for want of an op or a keyword, and so was never judged."""
    is_keyword = isinstance(error, TypeError) and "unexpected keyword" in str(error)
    return is_keyword or isinstance(error, AttributeError | ImportError)


def compare_errors(ours: Exception | None, theirs: Exception | None) -> str | None:
    """An `except` clause written for PyTorch must catch our error too."""
    if theirs is None:
        return None if ours is None else f"raises {describe_error(ours)}"
    if ours is None:
        return f"returns, but PyTorch raises {describe_error(theirs)}"
    kinds = (IndexError, ValueError, TypeError, RuntimeError)
    kind = next((kind for kind in kinds if isinstance(theirs, kind)), Exception)
    if isinstance(ours, kind) and (is_missing_name(theirs) or not is_missing_name(ours)):
        return None
    return f"raises {describe_error(ours)}, but PyTorch raises {describe_error(theirs)}"
