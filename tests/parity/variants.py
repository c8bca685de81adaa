"""What PyTorch's operator table, op_db, says about an op: its samples and its tolerances."""

import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy
import torch
from torch.testing._internal.common_device_type import precisionOverride, toleranceOverride
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_utils import noncontiguous_like

from .own_samples import DTYPE_NAMES, OWN_SAMPLES
from .samples import Sample
from .values import DEFAULT_TOLERANCES, Tolerance

ERRORS = "errors"
JVP, VMAP = TRANSFORMS = "jvp", "vmap"
COLUMNS = [*DTYPE_NAMES, ERRORS, *TRANSFORMS]

# The suites that hold eager ops to a reference. Others allow for compilers and other devices.
_EAGER_SUITES = (None, "TestCommon", "TestUnaryUfuncs", "TestBinaryUfuncs", "TestReductions")


def _seeded_samples(seed: int, generate: Callable[[], Iterable[Any]]) -> list[Sample]:
    """Seeds before each sample, as OpInfo.sample_inputs does, but without its costly tracking."""

    def reseed() -> None:
        random.seed(seed)
        numpy.random.seed(seed)
        torch.default_generator.manual_seed(seed)

    samples = []
    reseed()
    for each in generate():
        samples.append(Sample(each.input, tuple(each.args), dict(each.kwargs)))
        reseed()
    return samples


def _with_gaps(value: Any) -> Any:
    return noncontiguous_like(value) if isinstance(value, torch.Tensor) else value


@dataclass(frozen=True)
class Variant:
    op: str
    entry: Any = None  # an OpInfo, or None where the samples are our own

    @property
    def name(self) -> str:
        return self.op if self.entry is None else str(self.entry.full_name)

    def samples(self, column: str, seed: int, thorough: bool) -> list[Sample]:
        if column == ERRORS:
            errors = self.entry and self.entry.error_inputs_func
            if not errors:
                return []
            return _seeded_samples(
                seed, lambda: (e.sample_input for e in errors(self.entry, "cpu"))
            )
        if column in TRANSFORMS:
            dtypes = ["float64", "complex128", *(["int64"] if column == VMAP else [])]
            return [sample for name in dtypes for sample in self.samples(name, seed, thorough)]
        dtype = getattr(torch, column)
        if self.entry is None:
            return _seeded_samples(seed, lambda: OWN_SAMPLES[self.op](dtype))
        samples = self._generate(self.entry.sample_inputs_func, dtype, seed)
        if thorough:
            samples += [sample.map(_with_gaps) for sample in samples]
        return samples

    def reference_samples(self, column: str, seed: int) -> list[Sample]:
        """A wider set than the samples, with extreme values and large tensors."""
        dtype = getattr(torch, column, None)
        generator = self.entry and self.entry.reference_inputs_func
        if not generator or dtype not in self.entry.dtypes:
            return []
        try:
            return self._generate(generator, dtype, seed)
        except ValueError:  # some pass requires_grad on to their integer operands
            return _seeded_samples(seed, lambda: generator(self.entry, "cpu", dtype, False))

    def _generate(self, generator: Any, dtype: torch.dtype, seed: int) -> list[Sample]:
        # Ops without a derivative get such inputs too, to see that their results are constants.
        requires_grad = (dtype.is_floating_point or dtype.is_complex) and (
            dtype in self.entry.backward_dtypes or not self.entry.supports_autograd
        )
        try:
            return _seeded_samples(seed, lambda: generator(self.entry, "cpu", dtype, requires_grad))
        except Exception:
            if dtype in self.entry.dtypes:
                raise

        # A generator may fail on a dtype that its op lacks, so another's samples are converted.
        source = torch.float32 if torch.float32 in self.entry.dtypes else torch.int64

        def convert(value: Any) -> Any:
            if isinstance(value, torch.Tensor) and value.dtype == source:
                return value.to(dtype)
            return dtype if value is source else value

        samples = _seeded_samples(seed, lambda: generator(self.entry, "cpu", source, False))
        return [sample.map(convert) for sample in samples]

    def has_derivative(self, in_place: bool) -> bool:
        """Whether PyTorch has a gradient to compare with."""
        if self.entry is None:
            return True
        return bool(
            self.entry.supports_inplace_autograd if in_place else self.entry.supports_autograd
        )

    def tolerance(self, dtype: torch.dtype) -> Tolerance:
        """The default for the dtype, or what the entry declares for the CPU if that is wider."""
        rtol, atol = DEFAULT_TOLERANCES.get(dtype, Tolerance(0, 0))
        if not (dtype.is_floating_point or dtype.is_complex):
            return Tolerance(rtol, atol)
        for decorator in self._decorators(dtype):
            if isinstance(decorator, precisionOverride):
                atol = max(atol, decorator.d.get(dtype, 0))
            elif isinstance(decorator, toleranceOverride) and (wider := decorator.d.get(dtype)):
                rtol, atol = max(rtol, wider.rtol), max(atol, wider.atol)
        return Tolerance(rtol, atol)

    def _decorators(self, dtype: torch.dtype) -> Iterable[Any]:
        for info in self.entry.decorators if self.entry else ():
            if not hasattr(info, "is_active"):
                yield info
            elif info.cls_name in _EAGER_SUITES and info.is_active(
                info.cls_name, info.test_name, "cpu", dtype, {}
            ):
                yield from info.decorators


def variants_of(op: str) -> list[Variant]:
    variants = [Variant(op, entry) for entry in op_db if entry.name == op]
    if op in OWN_SAMPLES:
        variants.append(Variant(op))
    if not variants:
        raise LookupError(f"{op} has no entry in op_db and no samples in own_samples.py")
    return variants
