"""The values and derivatives of a formula, from differences in high precision.

A table maps (output,), (output, j) and (output, j, k) to a value, its derivative by element j, and
that one's by element k. It holds NaN where there is no true number.
"""

import itertools
import math

from mpmath import inf, isfinite, isnan, ldexp, mag, mp, mpf, nan

STEP_BITS = 90  # a step is this far below every size in the point
AGREEMENT = mpf(2) ** -58
LIMIT_BITS = (72, 144, 216)  # how far beyond every size in the point a limit is probed


def flattened(nested):
    if hasattr(nested, "tolist"):
        nested = nested.tolist()
    if isinstance(nested, list | tuple):
        return [number for part in nested for number in flattened(part)]
    return [nested]


def _shaped_like(nested, numbers):
    if isinstance(nested, list | tuple):
        return [_shaped_like(part, numbers) for part in nested]
    return next(numbers)


def _real(number):
    number = mp.convert(number)
    return number.real if number.imag == 0 and isfinite(number) else nan


def _spread(numbers):
    """How many bits the sizes lie from one."""
    return max((abs(mag(x)) for x in numbers if x and isfinite(x)), default=0)


def _settled(fine, coarse, noise, floor):
    """What a difference quotient tends to, given it for one step and for twice that."""
    if abs(fine) <= noise:
        return mpf(0) if noise <= floor else nan
    if abs(fine - coarse) <= AGREEMENT * abs(fine):
        return fine
    return mpf(0) if abs(coarse) > 1.2 * abs(fine) else nan


def _limit(first, second, third):
    if any(map(isnan, (first, second, third))):
        return nan
    if abs(third - second) <= AGREEMENT * abs(third):
        return third
    if 256 * abs(third) <= abs(second) and 256 * abs(second) <= abs(first):
        return mpf(0)
    if second != first and (third - second) / (second - first) > 0.9:
        return inf if third > second else -inf
    return nan


class Truth:
    """The tables of a formula whose arguments are nested as those of `point` are."""

    def __init__(self, formula, point, variables, outputs, order, format):
        self.formula, self.point, self.variables = formula, point, variables
        self.outputs, self.order, self.format = outputs, order, format
        self.floor = ldexp(format.subnormal, -8)

    def table(self, numbers):
        xs = [mpf(x) for x in numbers]
        signs = [int(math.copysign(1, x)) for x in numbers]
        spread = _spread(xs)
        with mp.workprec(self._precision(spread + LIMIT_BITS[-1], spread)):
            sides = self._sides(xs, signs, spread)
            if sides is None:
                return {}
            if not sides and all(map(isfinite, xs)):
                return self._differences(xs, spread)
            probes = [
                self._differences(self._probe(xs, sides, spread + bits, turn), spread + bits)
                for turn, bits in enumerate(LIMIT_BITS)
            ]
            return {key: _limit(*(probe[key] for probe in probes)) for key in probes[0]}

    def _precision(self, spread, size):
        """Enough for a second difference of numbers of `size` bits to show the least subnormal."""
        bits = 2 * (spread + STEP_BITS) + size - mag(self.floor) + 64
        return -(-bits // 256) * 256  # mpmath keeps its tables by precision

    def _values(self, xs, moves=()):
        xs = list(xs)
        for j, move in moves:
            xs[j] += move
        try:
            results = flattened(self.formula(*_shaped_like(self.point, iter(xs))))
        except (ZeroDivisionError, ValueError):
            return [nan] * self.outputs
        assert len(results) == self.outputs, "the formula and the function differ in their sizes"
        return [_real(y) for y in results]

    def _probe(self, xs, sides, bits, turn):
        """A point on the way to the limit. The coordinates that move take turns at leading."""
        moving = [j for j, x in enumerate(xs) if j in sides or not isfinite(x)]
        xs = list(xs)
        for rank, j in enumerate(reversed(moving) if turn % 2 else moving):
            far = ldexp(1 + mpf(rank) / len(moving), bits)
            xs[j] = xs[j] + sides[j] / far if j in sides else far * mp.sign(xs[j])
        return xs

    def _sides(self, xs, signs, spread):
        """The side from which to approach each coordinate that lies at a pole or an end."""
        xs = self._probe(xs, {}, spread + LIMIT_BITS[0], 0)
        step = ldexp(1, -spread - STEP_BITS)

        def exists(sides):
            moves = [(j, side * step) for j, side in sides.items()]
            return not any(map(isnan, self._values(xs, moves)))

        is_inside = exists({})
        sides = {}
        for j in self.variables if is_inside else range(len(xs)):
            good = [side for side in (signs[j], -signs[j]) if exists({j: side})]
            # At a pole, only a zero has a sign that tells the side.
            if len(good) == 1 or (good and not is_inside and xs[j] == 0):
                sides[j] = good[0]
        if not is_inside and not sides:
            sides = {j: signs[j] for j, x in enumerate(xs) if x == 0}
        return sides if exists(sides) else None

    def _differences(self, xs, spread):
        size = max((mag(y) for y in self._values(xs) + xs if y and isfinite(y)), default=0)
        size = min(max(size, 0), 2 * mag(self.format.max) + spread)
        with mp.workprec(self._precision(spread, size)):
            h = ldexp(1, -spread - STEP_BITS)
            centre = self._values(xs)
            variables = self.variables if self.order else ()
            pairs = itertools.combinations(variables, 2) if self.order > 1 else ()
            lines = {
                line: [self._values(xs, [(j, n * h) for j in line]) for n in (-2, -1, 1, 2)]
                for line in [*((j,) for j in variables), *pairs]
            }
            table = {}
            for i, y in enumerate(centre):
                stencils = {line: [ys[i] for ys in rows] for line, rows in lines.items()}
                table[i,] = y
                table.update({(i, *by): d for by, d in self._derivatives(y, stencils, h).items()})
            return table

    def _derivatives(self, y, stencils, h):
        found, bends = {}, {}
        for line, (left2, left, right, right2) in stencils.items():
            noise = ldexp(max(abs(y), abs(right2), abs(left2)), 24 - mp.prec) / h**2
            least = max(noise, self.floor)
            fine, coarse = (left + right - 2 * y) / h**2, (left2 + right2 - 2 * y) / (4 * h**2)
            j, k = line[0], line[-1]
            if j == k:
                bends[j] = fine, coarse
                slopes = (right - left) / (2 * h), (right2 - left2) / (4 * h)
                is_kink = abs(fine) > max(least, 1.9 * abs(coarse))
                found[j,] = nan if is_kink else _settled(*slopes, least * h, self.floor)
                bend = _settled(fine, coarse, least, self.floor)
                jump = (right2 - 2 * right - left2 + 2 * left) / h**2
                found[j, j] = nan if bend and abs(jump) > abs(bend) / 1024 else bend
            elif isnan(found[j,] + found[k,]):
                found[j, k] = found[k, j] = nan
            else:
                fine = (fine - bends[j][0] - bends[k][0]) / 2
                coarse = (coarse - bends[j][1] - bends[k][1]) / 2
                found[j, k] = found[k, j] = _settled(fine, coarse, least, self.floor)
        return found
