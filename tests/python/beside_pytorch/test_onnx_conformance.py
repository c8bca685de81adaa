"""ONNX's own node cases, as the installed onnx package makes them, for each supported operator."""

import io
import re
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator

import retape

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    ALL_CASES = collect_testcases()

SUPPORTED = set(retape.onnx.supported_operators())
TYPES = "BOOL UINT8 INT8 INT16 INT32 INT64 FLOAT16 BFLOAT16 FLOAT DOUBLE"
SUPPORTED_TYPES = {getattr(onnx.TensorProto, name) for name in TYPES.split()}

# The package has no case of tensors alone for these, so the other test_onnx files have one.
WITHOUT_CASES = set(
    "ConcatFromSequence Erfc RandomNormal RandomNormalLike RandomUniform SequenceAt "
    "SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength SplitToSequence "
    "ai.onnx.ml.Scaler ai.onnx.ml.ZipMap".split()
)

# Their expected values come from NumPy's generator, so only the shapes and dtypes can agree.
RANDOM = re.compile(r"test_(bernoulli|training_dropout(?!_zero))")


def graphs_in(graph):
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                yield from graphs_in(attribute.g)


def operators_in(model):
    nodes = [node for graph in graphs_in(model.graph) for node in graph.node]
    return {f"{node.domain}.{node.op_type}".lstrip(".") for node in nodes}


def has_supported_types(model):
    """A sequence can flow between nodes, but a module takes and returns tensors."""
    ends = [*model.graph.input, *model.graph.output]
    casts = [a.i for node in model.graph.node for a in node.attribute if a.name == "to"]
    return {value.type.tensor_type.elem_type for value in ends}.union(casts) <= SUPPORTED_TYPES


CASES = [
    case
    for case in ALL_CASES
    if operators_in(case.model) <= SUPPORTED
    and has_supported_types(case.model)
    and case.name != "test_scan_sum"  # opset 8, whose Scan has other inputs
]


def in_a_supported_opset(model):
    """A case has the opset in which its operator last changed, which may be older than 11."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    standard = [each for each in model.opset_import if each.domain in ("", "ai.onnx")]
    if not standard:
        model.opset_import.add(domain="", version=11)
    elif standard[0].version < 11:
        model = onnx.version_converter.convert_version(model, 11)
    return model


def as_array(value):
    return (
        onnx.numpy_helper.to_array(value)
        if isinstance(value, onnx.TensorProto)
        else np.array(value)
    )


def as_tensor(value):
    array = as_array(value)
    if array.dtype.name == "bfloat16":
        return retape.tensor(array.astype(np.float32)).bfloat16()
    return retape.tensor(array)


def by_the_reference(model, inputs):
    return ReferenceEvaluator(model).run(None, feed(model, inputs))


def by_onnxruntime(model, inputs):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed(model, inputs))


def by_float64_attention(model, inputs):
    fused = next(case.model for case in ALL_CASES if case.name == "test_attention_4d_causal_fp16")
    return [by_the_reference(fused, [x.astype(np.float64) for x in inputs])[0].astype(np.float16)]


def feed(model, inputs):
    return {value.name: x for value, x in zip(model.graph.input, inputs, strict=True)}


# Cases whose stored outputs are not what their graphs give, and where the right ones come from.
OTHER_JUDGES = {
    # These graphs take log(sum(exp)), which rounds to 0 in the package's own evaluator too.
    r"test_logsoftmax_small_log_probability_.*_expanded(_ver18)?": by_the_reference,
    # It counts what hangs over the edge as padding, which neither onnxruntime nor PyTorch does.
    r"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": by_onnxruntime,
    # Its outputs hold NumPy's roundings of each step of a softmax in float16.
    r"test_attention_4d_causal_fp16_expanded": by_float64_attention,
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_node_case(case):
    model = retape.onnx.load(io.BytesIO(in_a_supported_opset(case.model).SerializeToString()))
    for inputs, outputs in case.data_sets:
        for pattern, judge in OTHER_JUDGES.items():
            if re.fullmatch(pattern, case.name):
                outputs = judge(case.model, inputs)
        results = model(*map(as_tensor, inputs))
        results = results if isinstance(results, tuple) else (results,)
        for got, expected in zip(results, map(as_tensor, outputs), strict=True):
            assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
            if RANDOM.match(case.name):
                continue
            if not got.is_floating_point():
                assert got.equal(expected)
                continue
            # As in the package's own runner, bfloat16 is allowed two of its roundings.
            rtol = max(case.rtol, 2**-6) if got.dtype == retape.bfloat16 else case.rtol
            np.testing.assert_allclose(
                got.detach().double().numpy(), expected.double().numpy(), rtol, case.atol
            )


def test_every_supported_operator_has_a_case():
    covered = set().union(*(operators_in(case.model) for case in CASES))
    assert SUPPORTED - covered == WITHOUT_CASES


def test_the_newest_opset_of_the_package_is_supported():
    model = in_a_supported_opset(next(case for case in CASES if case.name == "test_relu").model)
    model.opset_import[0].version = onnx.defs.onnx_opset_version()
    assert retape.onnx.load(io.BytesIO(model.SerializeToString()))(-retape.ones(3, 4, 5)).sum() == 0
