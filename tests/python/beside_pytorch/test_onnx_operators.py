"""Operators and variants that ONNX's node cases leave out, beside onnxruntime."""

import io
import math
import re

import numpy as np
import onnx
import onnxruntime
import pytest

import retape

LSTM = "x=5,3,2 w=2,16,2 r=2,16,4 b=2,32 h=2,3,4 c=2,3,4 p=2,12"
GRU = "x=5,3,2 w=2,12,2 r=2,12,4 b=2,24 h=2,3,4"
BOTH_WAYS = 'hidden_size=4, direction="bidirectional"'
LENGTHS = "n = Constant<value=int32[3]{5, 2, 3}>()"
FLATTENED = "a = Flatten<axis=0>(all) l = Flatten<axis=0>(last) y = Concat<axis=1>(a, l)"

# The opset, the shapes of the float inputs, and nodes that lead to y.
GRAPHS = [
    (11, "x=2,3,4", "y = Softmax(x)"),
    (11, "x=2,3,4", "y = LogSoftmax<axis=-2>(x)"),
    (11, "x=2,3,4", "y = Hardmax<axis=0>(x)"),
    (11, "x=2,1,5", "s = Squeeze<axes=[1]>(x) a, b = Split<axis=1, split=[1, 4]>(s) y = Mul(a, b)"),
    (11, "x=2,3,4", "u = Unsqueeze<axes=[-1, 0]>(x) y = ReduceSum<axes=[1, 3], keepdims=0>(u)"),
    (18, "x=2,4,3 s=2 b=2", "y = GroupNormalization<num_groups=2>(x, s, b)"),
    (18, "x=1,2,7,6 w=4,1,2,3", 'y = Conv<group=2, auto_pad="SAME_LOWER", strides=[2, 3]>(x, w)'),
    (18, "x=1,2,5 w=2,3,3 b=3", "y = ConvTranspose<pads=[0, 2], strides=[2]>(x, w, b)"),
    (18, "x=1,2,5 w=2,3,3 b=3", "y = ConvTranspose<pads=[3, 0], strides=[2]>(x, w, b)"),
    (18, "x=1,2,4,3 w=2,1,3,4", 'y = ConvTranspose<auto_pad="SAME_LOWER", strides=[2, 3]>(x, w)'),
    (19, "x=2,2,8", "y = AveragePool<kernel_shape=[3], pads=[0, 2], strides=[2], ceil_mode=1>(x)"),
    (
        19,
        "x=1,1,6,7",
        "y = AveragePool<kernel_shape=[3, 3], pads=[2, 0, 0, 1], strides=[2, 2], ceil_mode=1,"
        "count_include_pad=1>(x)",
    ),
    (
        18,
        "x=2,3,6,5",
        "v, i = MaxPool<kernel_shape=[3, 2], pads=[2, 0, 0, 1], strides=[2, 2], ceil_mode=1>(x)"
        "f = Cast<to=1>(i) y = Add(v, f)",
    ),
    (
        18,
        "x=10,7",
        "s = Constant<value_floats=[0.7, 1.3]>()"
        'y = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(x, , s)',
    ),
    (18, LSTM, f"{LENGTHS} all, _, last = LSTM<{BOTH_WAYS}>(x, w, r, b, n, h, c, p) {FLATTENED}"),
    (18, LSTM, f"y = LSTM<{BOTH_WAYS}, clip=0.5, input_forget=1>(x, w, r, b, , h, c)"),
    (
        18,
        LSTM,
        'y = LSTM<hidden_size=4, direction="bidirectional", activation_alpha=[0.3, 0.1, 0.7],'
        'activation_beta=[0.4], activations=["HardSigmoid", "Softsign", "LeakyRelu", "Sigmoid",'
        '"Elu", "Softplus"]>(x, w, r)',
    ),
    (18, GRU, f"{LENGTHS} all, last = GRU<{BOTH_WAYS}>(x, w, r, b, n, h) {FLATTENED}"),
    (18, GRU, f"{LENGTHS} y = GRU<{BOTH_WAYS}, linear_before_reset=1>(x, w, r, b, n, h)"),
    (18, "x=5,3,2 w=2,4,2 r=2,4,4", f'y = RNN<{BOTH_WAYS}, activations=["Relu", "Tanh"]>(x, w, r)'),
    (
        18,
        "x=4,3",
        "one = Constant<value_int=1>() parts = SplitToSequence<keepdims=0>(x)"
        "fewer = SequenceErase(parts, one) second = SequenceAt(parts, one)"
        "more = SequenceInsert(fewer, second) y = ConcatFromSequence<axis=1, new_axis=1>(more)",
    ),
    (
        18,
        "a=2 b=2",
        "none = SequenceEmpty() pair = SequenceConstruct(a, b) n = SequenceLength(pair)"
        "go = Constant<value=bool{1}>()"
        "all = Loop<body=step(int64 i, bool on, seq(float[2]) old)"
        "=> (bool still, seq(float[2]) new)"
        "{ item = SequenceAt(pair, i) still = Identity(on) sine = Sin(item)"
        "new = SequenceInsert(old, sine) }>(n, go, none) y = ConcatFromSequence<axis=0>(all)",
    ),
    (
        18,
        "h=2 x=2,5",
        "last, y = Scan<num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1],"
        "scan_output_axes=[-1], scan_output_directions=[1], body=step(float[2] old, float[2] item)"
        "=> (float[2] new, float[2] shown) { new = Add(old, item) shown = Sin(new) }>(h, x)",
    ),
]


def model_of(opset, inputs, nodes):
    declared = ", ".join(f"float[{shape}] {name}" for name, shape in inputs.items())
    header = f'<ir_version: 10, opset_import: ["": {opset}]>'
    return onnx.parser.parse_model(
        f"{header} g({declared}) => (y) {{ {nodes} }}"
    ).SerializeToString()


@pytest.mark.parametrize(("opset", "inputs", "nodes"), GRAPHS)
def test_a_graph_agrees_with_onnxruntime_and_passes_a_gradient_check(opset, inputs, nodes):
    shapes = dict(re.findall(r"(\w+)=(\S+)", inputs))
    data = model_of(opset, shapes, nodes)
    given = {name: retape.randn(*map(int, shape.split(","))) for name, shape in shapes.items()}
    feed = {name: x.numpy() for name, x in given.items()}
    (expected,) = onnxruntime.InferenceSession(data).run(None, feed)
    net = retape.onnx.load(io.BytesIO(data))
    np.testing.assert_allclose(net(**given).numpy(), expected, 1e-4, 1e-5, strict=True)
    if "Hardmax" not in nodes:
        assert retape.autograd.gradcheck(net, [x.double().requires_grad_() for x in given.values()])


def test_erfc_keeps_its_tail():
    net = retape.onnx.load(io.BytesIO(model_of(18, {"x": "2"}, "y = Erfc(x)")))
    assert net(retape.tensor([-1.0, 8.0])).tolist() == pytest.approx(
        [math.erfc(-1), math.erfc(8)], 1e-6, 0
    )


@pytest.mark.parametrize(
    ("nodes", "mean", "deviation"),
    [
        ("y = RandomNormal<shape=[10000], mean=3.0, scale=2.0>()", 3, 2),
        ("y = RandomNormalLike<seed=1.0>(x)", 0, 1),
        ("y = RandomUniform<shape=[10000], low=1.0, high=7.0>()", 4, 3**0.5),
        ("y = RandomUniformLike(x)", 0.5, 12**-0.5),
        ("y = Bernoulli(x)", 0.2, 0.4),
        ("on = Constant<value=bool{1}>() y = Dropout(x, , on)", 0.2, 0.2),
    ],
)
def test_random_numbers_have_their_moments_and_are_new_in_each_replay(nodes, mean, deviation):
    net = retape.compile(
        retape.onnx.load(io.BytesIO(model_of(18, {"x": "10000"}, nodes))), fullgraph=True
    )
    *_, before, last = (net(retape.full((10000,), 0.2)) for _ in range(8))
    assert not last.equal(before)
    assert last.mean().item() == pytest.approx(mean, abs=deviation / 25)
    assert last.std().item() == pytest.approx(deviation, rel=0.04)
