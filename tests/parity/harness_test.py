"""The comparison must notice each kind of fault, planted in a stand-in made of PyTorch."""

import os
import signal
import tempfile
import unittest
import warnings
from pathlib import Path
from types import SimpleNamespace

import torch

from .cases import Verdict, run_cases
from .ops import find_ops, uncompared_ops
from .table import compare_ops, failing_ops
from .tally import Settings, Tally
from .variants import COLUMNS, variants_of

torch.set_num_threads(1)


class StandIn:
    def __init__(self, **planted):
        vars(self).update(planted)

    def __getattr__(self, name):
        return getattr(torch, name)


def compare(op, columns, settings=None, **planted):
    with warnings.catch_warnings(action="ignore"):
        return compare_ops(StandIn(**planted), [op], columns, settings or Settings(), 1)


def missing(*_args, **_kwargs):
    raise AttributeError("no such op")


def refuse(*_args, **_kwargs):
    raise RuntimeError("refused")


def crash(*_args):
    os.kill(os.getpid(), signal.SIGKILL)


def argsort_with_ties_reversed(x, dim=-1, descending=False, stable=False):
    if stable:
        return torch.argsort(x, dim=dim, descending=descending, stable=True)
    return torch.argsort(x, dim=dim, descending=not descending, stable=True).flip(dim)


class OpsTest(unittest.TestCase):
    def assert_caught(self, op, column, message, planted, settings=None):
        rows = compare(op, [column], settings, **{op: planted})
        self.assertEqual(failing_ops(rows), [op])
        self.assertIn(message, "\n".join(rows[op][column].disagreements))

    def test_pytorch_agrees_with_itself(self):
        for op in ("add", "topk", "__setitem__", "bincount"):
            for column, tally in compare(op, COLUMNS)[op].items():
                self.assertEqual(tally.disagreements, [])
                # bincount has no derivative, and a size that depends on the values.
                has_none = column == "errors" or (op == "bincount" and column in ("jvp", "vmap"))
                self.assertTrue(tally.agreed > 0 or has_none, (op, column))

    def test_a_registered_op_without_a_comparison_is_noticed(self):
        without_inverse = StandIn(linalg=SimpleNamespace(det=torch.linalg.det))
        self.assertNotIn("inv", uncompared_ops(find_ops(StandIn())))
        self.assertIn("inv", uncompared_ops(find_ops(without_inverse)))
        self.assertNotIn("det", uncompared_ops(find_ops(without_inverse)))

    def test_an_op_without_samples_is_refused(self):
        self.assertRaises(LookupError, variants_of, "no_such_op")

    def test_wrong_values(self):
        for column, error in (("float64", 1e-6), ("float32", 1e-4), ("float16", 1e-2)):
            self.assert_caught("cos", column, "elements differ", lambda x, e=error: x.cos() + e)
        self.assert_caught("neg", "int64", "elements differ", torch.bitwise_not)
        self.assert_caught("cos", "float32", "it is nan", lambda x: x.cos() * torch.nan)
        self.assert_caught("equal", "int64", "result 0 is True", lambda _a, _b: True)

    def test_wrong_dtype_shape_or_structure(self):
        self.assert_caught("cos", "int64", "the dtype", lambda x: x.cos().double())
        self.assert_caught("cos", "float32", "the shape", lambda x: x.cos()[None])
        self.assert_caught("unbind", "int64", "number of results", lambda *a: torch.unbind(*a)[1:])
        self.assert_caught("topk", "int64", "not named", lambda *a: tuple(torch.topk(*a)))
        self.assert_caught("rand_like", "float32", "the shape", lambda x, **_: x.new_empty(1))

    def test_wrong_gradients(self):
        self.assert_caught("neg", "float32", "gradient 0", lambda x: x - 2 * x.detach())
        self.assert_caught("neg", "float32", "requires_grad is False", lambda x: -x.detach())
        self.assert_caught(
            "neg", "complex64", "gradient 0", lambda x: -x.detach() - (x - x.detach()).conj()
        )

    def test_wrong_errors(self):
        self.assert_caught("floor", "complex64", "but PyTorch raises", torch.clone)
        self.assert_caught("t", "errors", "but PyTorch raises", torch.clone)
        self.assert_caught("cos", "float32", "refused", refuse)
        self.assert_caught("unbind", "errors", "PyTorch raises IndexError", refuse)
        self.assert_caught("maximum", "errors", "no such op", missing)

    def test_wrong_use_of_memory(self):
        self.assert_caught("neg", "int64", "changes an operand", torch.neg_)
        self.assert_caught("t", "int64", "that it views", lambda x: x.t().clone())
        self.assert_caught(
            "neg", "int64", "strides", lambda x: (-x).t().contiguous().t(), Settings(strides=True)
        )

    def test_inputs_keep_their_strides(self):
        def clone_if_contiguous(x, **kwargs):
            return x.clone(**kwargs) if x.is_contiguous() else refuse()

        self.assert_caught(
            "clone", "float32", "refused", clone_if_contiguous, Settings(thorough=True)
        )

    def test_any_order_of_ties_is_right_unless_stable(self):
        rows = compare("argsort", ["int8"], argsort=argsort_with_ties_reversed)
        self.assertEqual(rows["argsort"]["int8"].disagreements, [])

        def never_stable(*args, stable=False, **kwargs):
            return argsort_with_ties_reversed(*args, **kwargs)

        def repeats_an_index(*args, **kwargs):
            return torch.argsort(*args, **kwargs) * 0

        self.assert_caught("argsort", "int8", "stable=True", never_stable)
        self.assert_caught("argsort", "bool", "elements differ", repeats_an_index)

    def test_transforms(self):
        self.assert_caught("exp", "jvp", "result 1", lambda x: x.detach().exp() + (x - x.detach()))
        self.assert_caught("exp", "vmap", "result 0", lambda x: x.exp() * 1.001)
        self.assert_caught("exp", "vmap", "refused", refuse)

    def test_a_crash_loses_one_column(self):
        rows = compare("neg", ["int64", "int8"], neg=lambda x: crash() if x.itemsize > 1 else -x)
        self.assertIn("--sample 0\n    crashed: SIGKILL", rows["neg"]["int64"].disagreements[0])
        self.assertEqual(rows["neg"]["int8"].agreed, 1)
        self.assertEqual(failing_ops(rows), ["neg"])

    def test_known_differences_are_counted_apart(self):
        tally = compare("complex", ["float16"])["complex"]["float16"]
        self.assertGreater(tally.excluded["complex32"], 0)

    def test_the_required_shares(self):
        def fails(column, agreed, disagreed):
            return bool(failing_ops({"op": {column: Tally(agreed, 0, [""] * disagreed)}}))

        self.assertEqual([fails("int64", 199, 1), fails("int64", 198, 1)], [False, True])
        self.assertEqual([fails("int8", 49, 1), fails("int8", 48, 1)], [False, True])
        self.assertTrue(fails("int8", 0, 0))


CASES = """
def case_right(t): return t.tensor([0.0, float("nan")]).exp().tolist()
def case_wrong(t): return [(1, t.cos(t.zeros(2)).tolist())]
def case_right_raises(t): return t.zeros(2).view(3)
def case_wrong_raises(t): return t.zeros(2).tolist()
def case_missing_raises(t): return t.tan(t.zeros(2))
def case_crash(t): return t.sin(t.zeros(2)).tolist()
"""


class CasesTest(unittest.TestCase):
    def test_verdicts(self):
        library = StandIn(cos=lambda x: x.cos() + 1e-4, tan=missing, sin=crash)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "cases.py")
            path.write_text(CASES)
            verdicts = [verdict for verdict, _ in run_cases(library, path, 1).values()]
        right, wrong = Verdict.AGREES, Verdict.DISAGREES
        self.assertEqual(verdicts, [right, wrong, right, wrong, Verdict.MISSING, wrong])
