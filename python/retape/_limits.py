"""The ranges of dtypes."""

from retape import _C, _types

# The bits of the fraction, the largest exponent, and the decimal digits that are always right.
_FLOAT_FORMATS = {
    _types.float16: (10, 15, 3),
    _types.bfloat16: (7, 127, 2),
    _types.float32: (23, 127, 6),
    _types.float64: (52, 1023, 15),
}


class _Limits:
    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other) if isinstance(other, _Limits) else NotImplemented


class finfo(_Limits):
    """The limits of a floating-point dtype, or of a complex dtype's parts."""

    def __init__(self, type: _types.DTypeLike | None = None) -> None:
        given = _C.get_default_dtype() if type is None else _C.promote_types(type, type)
        real = given.to_real()
        if real not in _FLOAT_FORMATS:
            raise TypeError(f"finfo: expected a floating-point dtype, got {given}; use iinfo")
        fraction_bits, exponent, digits = _FLOAT_FORMATS[real]
        self.bits = 8 * real.itemsize
        self.eps: float = 2.0**-fraction_bits
        self.max: float = (2 - self.eps) * 2.0**exponent
        self.min = -self.max
        self.tiny: float = 2.0 ** (1 - exponent)
        self.smallest_normal = self.tiny
        self.resolution = float(f"1e-{digits}")
        self.dtype = real._name

    def __repr__(self) -> str:
        fields = ("resolution", "min", "max", "eps", "smallest_normal", "tiny")
        listed = ", ".join(f"{field}={getattr(self, field):g}" for field in fields)
        return f"finfo({listed}, dtype={self.dtype})"


class iinfo(_Limits):
    """The limits of an integer dtype."""

    def __init__(self, type: _types.DTypeLike) -> None:
        given = _C.promote_types(type, type)
        if given._kind not in "ui":
            raise TypeError(f"iinfo: expected an integer dtype, got {given}")
        self.bits = 8 * given.itemsize
        self.min = -(1 << self.bits - 1) if given.is_signed else 0
        self.max = self.min + (1 << self.bits) - 1
        self.dtype = given._name

    def __repr__(self) -> str:
        return f"iinfo(min={self.min:g}, max={self.max:g}, dtype={self.dtype})"
