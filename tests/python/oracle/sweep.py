"""Runs a case and finds the numbers that retape gets wrong."""

import os
from functools import cached_property

from mpmath import isfinite, isnan, mpf, nan

import retape

from .case import Entry
from .truth import Truth, flattened

DEVICE = os.environ.get("RETAPE_TEST_DEVICE", "cpu")


def _gradients(output, inputs, incoming, create_graph=False):
    if not output.requires_grad:
        return [retape.zeros_like(x) for x in inputs]
    found = retape.autograd.grad(
        output, inputs, incoming, retain_graph=True, create_graph=create_graph, allow_unused=True
    )
    return [retape.zeros_like(x) if g is None else g for x, g in zip(inputs, found, strict=True)]


def _one_hots(tensors, value):
    """For each element: its tensor, its place there, and a gradient that picks it."""
    for x in tensors:
        for place in range(x.numel()):
            numbers = [value if i == place else 0.0 for i in range(x.numel())]
            yield x, place, retape.tensor(numbers, dtype=x.dtype, device=x.device).reshape(x.shape)


def _owners(tensors):
    return [index for index, x in enumerate(tensors) for _ in range(x.numel())]


class _Point:
    def __init__(self, case, format, point):
        self.case, self.format = case, format
        arguments = [
            retape.tensor(x, dtype=format.dtype, device=DEVICE).requires_grad_(
                index not in case.constants
            )
            for index, x in enumerate(point if isinstance(point, tuple) else (point,))
        ]
        self.point = tuple(x.tolist() for x in arguments)
        self.leaves = [x for x in arguments if x.requires_grad]
        results = case.function(*arguments)
        self.results = [results] if isinstance(results, retape.Tensor) else list(results)
        self.argument_of, self.result_of = _owners(arguments), _owners(self.results)
        self.variables = [j for j, a in enumerate(self.argument_of) if a not in case.constants]
        self.truth = Truth(
            case.formula, self.point, self.variables, len(self.result_of), case.order, format
        )
        self.table = self.truth.table(flattened(self.point))
        self.blocks = {}
        for key in self.table:
            self.blocks.setdefault(self._block(key), []).append(key)

    def _block(self, key):
        return (self.result_of[key[0]], *(self.argument_of[j] for j in key[1:]))

    def measurements(self):
        """The kind, key, incoming gradient and value of every number that retape gives."""
        for i, got in enumerate(flattened(self.results)):
            yield "value", (i,), 1.0, got
        for gradient in self.case.gradients(self.format) if self.case.order else ():
            for i, (y, place, incoming) in enumerate(_one_hots(self.results, gradient)):
                yield from self._derivatives(i, y, place, incoming, gradient)

    def _derivatives(self, i, y, place, incoming, gradient):
        def numbered(tensors):
            return zip(self.variables, flattened(tensors), strict=True)

        for j, got in numbered(_gradients(y, self.leaves, incoming)):
            yield "fused", (i, j), gradient, got
        slopes = _gradients(y, self.leaves, incoming.requires_grad_(), create_graph=True)
        for j, got in numbered(slopes):
            yield "recorded", (i, j), gradient, got
        if self.case.order < 2:
            return
        for j, (slope, _, pick) in zip(self.variables, _one_hots(slopes, 1.0), strict=True):
            *bends, by_gradient = _gradients(slope, [*self.leaves, incoming], pick)
            yield "by gradient", (i, j), 1.0, flattened(by_gradient)[place]
            for k, got in numbered(bends):
                yield "second", (i, j, k), gradient, got

    def _meets_infinite_slope(self, key):
        """Whether the zeros that pick this element multiply a slope that is not finite."""
        return len(key) > 1 and any(
            other != key and other[-1] == key[-1] and abs(self.table[other]) > self.format.max
            for other in self.blocks[self._block(key)]
        )

    @cached_property
    def _nearby_tables(self):
        numbers = flattened(self.point)
        shrink = 1 - self.case.input_ulps * self.format.eps
        return [
            self.truth.table([*numbers[:j], x * shrink, *numbers[j + 1 :]])
            for j, x in enumerate(numbers)
            if isfinite(x) and x * shrink != x
        ]

    def _is_right(self, entry, key, want):
        case, format = self.case, self.format
        if isnan(entry.got) or not isfinite(want):
            return entry.got == want

        def is_within(allowed):
            if isfinite(entry.got):
                return abs(entry.got - want) <= allowed
            return (want if entry.got > 0 else -want) + allowed > format.max

        # A subnormal number has few digits, and so has the step that led to it.
        allowed = format.normal if abs(want) >= format.subnormal else case.ulps * format.subnormal
        sizes = (abs(self.table[other]) for other in self.blocks[self._block(key)])
        largest = max((size for size in sizes if size <= format.max), default=0)
        size = max(abs(want), largest * abs(entry.gradient))
        allowed += case.ulps * format.eps * (size + case.terms(entry))
        if is_within(allowed):
            return True
        moves = (abs(table.get(key, nan) - self.table[key]) for table in self._nearby_tables)
        return is_within(allowed + abs(entry.gradient) * sum(filter(isfinite, moves)))

    def verdicts(self):
        """For each number that has a true value, None if it is right and otherwise its entry."""
        for kind, key, gradient, got in self.measurements():
            want = self.table.get(key, nan) * mpf(gradient)
            if isnan(want):
                continue
            if got == want or (
                isfinite(want) and abs(got - want) <= self.case.ulps * self.format.eps * abs(want)
            ):
                yield None
            elif not self._meets_infinite_slope(key):
                by = self._block(key)[1:]
                entry = Entry(
                    self.format, self.point, kind, key[0], by, key[1:], gradient, got, float(want)
                )
                yield None if self._is_right(entry, key, want) else entry


def complaints(case):
    """A line for each wrong number that is no known miss, and for each miss that is stale."""
    verdicts = [
        verdict
        for format in case.formats
        for point in case.points(format)
        for verdict in _Point(case, format, point).verdicts()
    ]
    if not verdicts:
        return ["nothing has a true value"]
    wrong = [entry for entry in verdicts if entry]
    unknown = [str(e) for e in wrong if not any(miss.region(e) for miss in case.misses)]
    stale = [miss for miss in case.misses if not any(map(miss.region, wrong))]
    return [f"this no longer misses: {miss.reason}" for miss in stale] + unknown
