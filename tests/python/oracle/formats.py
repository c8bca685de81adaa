"""The floating-point formats of the sweep, and the numbers at their edges."""

import math
from dataclasses import dataclass

import retape

INF = math.inf


def signed(*sizes):
    return [sign * size for size in sizes for sign in (1.0, -1.0)]


@dataclass(frozen=True)
class Format:
    dtype: retape.dtype
    eps: float
    subnormal: float  # the least number above zero
    normal: float  # the least that has all its digits
    tiny: float  # its square underflows to zero
    huge: float  # its square overflows
    max: float

    @property
    def exp_limit(self):
        """Where exp overflows."""
        return math.log(self.max)

    @property
    def sizes(self):
        """Zero, infinity and the sizes between them, without signs."""
        small = [0.0, 3 * self.subnormal, self.tiny, self.eps / 3]
        return [*small, 0.3, 1.0, 2.5, 3 / self.eps, self.huge, 0.9 * self.max, INF]

    def around(self, edge):
        """A number that is not zero, and its near neighbours."""
        return [edge * (1 + step * self.eps) for step in (-1000, -1, 0, 1, 1000)]


FLOAT32 = Format(retape.float32, 2.0**-23, 2.0**-149, 2.0**-126, 1e-25, 1e25, 2.0**128 - 2.0**104)
FLOAT64 = Format(
    retape.float64, 2.0**-52, 2.0**-1074, 2.0**-1022, 1e-180, 1e180, math.nextafter(INF, 0)
)
