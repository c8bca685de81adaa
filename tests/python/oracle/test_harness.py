"""The sweep must catch faults that are planted for it, and only those."""

from dataclasses import replace

import pytest
from mpmath import isnan, mp

import retape

from . import FLOAT32, FLOAT64, INF, Case, Miss
from .sweep import complaints
from .truth import Truth


def kinds_of_fault(function, formula, *points):
    case = Case("planted", "", function, formula, lambda _: points, formats=[FLOAT32])
    return {line.split(": ")[1].split(" of ")[0] for line in complaints(case)}


def test_a_right_function_passes():
    assert kinds_of_fault(retape.exp, mp.exp, 0.0, 1.5, 80.0, 100.0, -200.0, INF, -INF) == set()


def test_a_small_error_in_the_value_is_caught():
    assert kinds_of_fault(lambda x: x + 1e-5, lambda x: x, 1.0) == {"value"}


def test_an_intermediate_overflow_is_caught():
    assert "value" in kinds_of_fault(lambda x: (x * x).sqrt(), abs, 1e25)


def test_a_result_out_of_range_must_be_infinite():
    assert "value" in kinds_of_fault(lambda x: x.clamp(max=88).exp(), mp.exp, 100.0)


def test_zero_times_infinity_in_an_arm_not_chosen_is_caught():
    found = kinds_of_fault(lambda x: retape.where(x > 0, x, x.exp()), lambda x: x, 100.0)
    assert found == {"fused", "recorded", "second"}


def test_a_lost_second_derivative_is_caught():
    def square(x):
        return x.detach() * (2 * x - x.detach())

    assert kinds_of_fault(square, lambda x: x * x, 1.5) == {"second"}


def test_one_wrong_element_of_a_tensor_is_caught():
    def product(x):
        return x[0] * x[1].detach()

    found = kinds_of_fault(product, lambda x: x[0] * x[1], [2.0, 3.0])
    assert found == {"fused", "recorded", "by gradient", "second"}


def test_a_known_miss_must_miss_and_excuses_only_its_region():
    miss = Miss("values", lambda entry: entry.order == 0)
    case = Case("planted", "", lambda x: x + 1, lambda x: x, lambda _: [1.0], [miss])
    assert complaints(case) == []
    assert complaints(replace(case, function=lambda x: 2 * x)) != []
    assert complaints(replace(case, function=lambda x: x)) == ["this no longer misses: values"]


@pytest.mark.parametrize(
    ("formula", "x", "expected"),
    [
        (lambda x: x**3, 0.0, [0, 0, 0]),
        (mp.cos, 1e-300, [1, -1e-300, -1]),
        (abs, 0.0, [0, None, None]),
        (lambda x: max(x, 0) ** 2, 0.0, [0, 0, None]),
        (mp.sqrt, 0.0, [0, INF, -INF]),
        (mp.log, INF, [INF, 0, 0]),
        (lambda x: 1 / x, -0.0, [-INF, -INF, -INF]),
        (mp.atanh, 1.0, [INF, INF, INF]),
        (mp.tanh, -INF, [-1, 0, 0]),
    ],
)
def test_limits_and_kinks(formula, x, expected):
    table = Truth(formula, (x,), [0], 1, 2, FLOAT64).table([x])
    found = [table[key] for key in [(0,), (0, 0), (0, 0, 0)]]
    assert [None if isnan(y) else float(y) for y in found] == expected
