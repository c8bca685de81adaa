"""The workloads of workloads.cpp and nets.h that are compared with jax.jit, on the same numbers.

Images have their channels last, which XLA prefers. Batch norm keeps no running statistics.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

# A function from a state and data to the next state and a result, and its first arguments.
Job = tuple[Callable[..., Any], Any, tuple[Any, ...]]
# It takes all the net's parameters, and its input.
Layer = Callable[[Any, Any], Any]

generator = np.random.RandomState(5489)  # the stream of std::mt19937


def raw_draws(source: Any, count: int) -> Any:
    return source.randint(0, 2**32, count, np.uint32)


def uniform(*shape: int, bound: float = 1) -> Any:
    unit = raw_draws(generator, math.prod(shape)).astype(np.float32) / np.float32(2**32)
    return (unit * np.float32(2 * bound) - np.float32(bound)).reshape(shape)


def labels(classes: int, *shape: int) -> Any:
    return (raw_draws(generator, math.prod(shape)) % classes).astype(np.int32).reshape(shape)


class Net:
    def __init__(self) -> None:
        self.parameters: list[Any] = []

    def add(self, values: Any) -> int:
        self.parameters.append(values)
        return len(self.parameters) - 1

    def linear(self, inputs: int, outputs: int) -> Layer:
        weight = self.add(uniform(outputs, inputs, bound=inputs**-0.5).T)
        bias = self.add(uniform(outputs, bound=inputs**-0.5))
        return lambda p, x: x @ p[weight] + p[bias]

    def mlp(self, widths: list[int], activation: Any) -> Layer:
        layers = [self.linear(a, b) for a, b in zip(widths, widths[1:], strict=False)]

        def forward(p: Any, x: Any) -> Any:
            for layer in layers[:-1]:
                x = activation(layer(p, x))
            return layers[-1](p, x)

        return forward

    def norm(self, width: int, axes: tuple[int, ...]) -> Layer:
        weight, bias = self.add(np.ones(width, "f")), self.add(np.zeros(width, "f"))
        return lambda p, x: jax.nn.standardize(x, axes, epsilon=1e-5) * p[weight] + p[bias]

    def conv(self, inputs: int, outputs: int, size: int, stride: int, normed: bool) -> Layer:
        bound = (inputs * size * size) ** -0.5
        weight = self.add(uniform(outputs, inputs, size, size, bound=bound).transpose(2, 3, 1, 0))
        settings = (stride, stride), [(size // 2, size // 2)] * 2, None, None
        formats = "NHWC", "HWIO", "NHWC"

        def convolve(p: Any, x: Any) -> Any:
            return lax.conv_general_dilated(x, p[weight], *settings, formats)

        if normed:
            norm = self.norm(outputs, (0, 1, 2))
            return lambda p, x: norm(p, convolve(p, x))
        bias = self.add(uniform(outputs, bound=bound))
        return lambda p, x: convolve(p, x) + p[bias]

    def minimising(self, loss: Callable[..., Any], *data: Any) -> Job:
        def adam(state: Any, *data: Any) -> Any:
            p, m, v, count = state
            value, g = jax.value_and_grad(loss)(p, *data)
            count += 1
            m = [0.9 * m + 0.1 * g for m, g in zip(m, g, strict=True)]
            v = [0.999 * v + 0.001 * g * g for v, g in zip(v, g, strict=True)]
            rate, scale = 1e-3 / (1 - 0.9**count), lax.rsqrt(1 - 0.999**count)
            moments = zip(p, m, v, strict=True)
            p = [p - rate * m / (jnp.sqrt(v) * scale + 1e-8) for p, m, v in moments]
            return (p, m, v, count), value

        m, v = ([np.zeros_like(p) for p in self.parameters] for _ in range(2))
        return adam, (self.parameters, m, v, np.float32(0)), data

    def training(self, forward: Layer, x: Any, classes: int, count: int) -> Job:
        def cross_entropy(p: Any, x: Any, y: Any) -> Any:
            return -jnp.take_along_axis(jax.nn.log_softmax(forward(p, x)), y[:, None], 1).mean()

        return self.minimising(cross_entropy, x, labels(classes, count))


def accumulating(function: Callable[..., Any], first: Any, *data: Any) -> Job:
    """Adds the gradient by `first` to a total, and gives the first part of that."""

    def step(total: Any, *data: Any) -> Any:
        total = jax.tree.map(jnp.add, total, jax.grad(function)(*data))
        return total, total[0]

    return step, [np.zeros_like(each) for each in first], (first, *data)


def small_chain() -> Job:
    def chain(b: Any, x: Any) -> Any:
        for _ in range(100):
            x = jnp.tanh(x * b[0] + b[0])
        return x.sum()

    start = uniform(16)
    return accumulating(chain, [uniform(16)], start)


def simulation(steps: int) -> Job:
    def swing(constants: Any, start: Any) -> Any:
        (k, c), dt = constants, 2 / steps

        def advance(state: Any, _: None) -> Any:
            x, v = state
            v = v - dt * (k * jnp.sin(x) + c * v)
            return (x + dt * v, v), None

        return lax.scan(advance, start, length=steps)[0][0] ** 2

    return accumulating(swing, [np.float32(4), np.float32(0.25)], (np.float32(1), np.float32(0)))


def policy(transform: Callable[[Layer], Layer]) -> Job:
    net = Net()
    forward = transform(net.mlp([17, 64, 64, 6], jnp.tanh))
    return lambda _, p, x: ((), forward(p, x)), (), (net.parameters, uniform(17))


def mlp(batch: int, widths: list[int]) -> Job:
    net = Net()
    return net.training(net.mlp(widths, jax.nn.relu), uniform(batch, widths[0]), widths[-1], batch)


def pinn() -> Job:
    net = Net()
    field = net.mlp([2, 32, 32, 32, 1], jnp.tanh)

    def loss(p: Any, points: Any) -> Any:
        def slopes(points: Any) -> Any:
            u, backward = jax.vjp(lambda x: field(p, x)[:, 0], points)
            first = backward(jnp.ones_like(u))[0]
            return first[:, 0].sum(), (u, first)

        second, (u, first) = jax.grad(slopes, has_aux=True)(points)
        return ((first[:, 1] + u * first[:, 0] - 0.01 * second[:, 0]) ** 2).mean()

    return net.minimising(loss, uniform(2000, 2))


def cell() -> Job:
    net = Net()
    from_input, from_state, head = net.linear(32, 256), net.linear(64, 256), net.linear(64, 10)

    def forward(p: Any, sequences: Any) -> Any:
        def advance(state: Any, x: Any) -> Any:
            i, f, g, o = jnp.split(from_input(p, x) + from_state(p, state[0]), 4, 1)
            c = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
            return (jax.nn.sigmoid(o) * jnp.tanh(c), c), None

        zeros = jnp.zeros((16, 64))
        return head(p, lax.scan(advance, (zeros, zeros), sequences.swapaxes(0, 1))[0][0])

    return net.training(forward, uniform(16, 32, 32), 10, 16)


def cnn() -> Job:
    net = Net()
    convs = net.conv(1, 32, 3, 1, False), net.conv(32, 64, 3, 1, False)
    head = net.mlp([64 * 7 * 7, 128, 10], jax.nn.relu)

    def forward(p: Any, x: Any) -> Any:
        window = 1, 2, 2, 1
        for conv in convs:
            x = lax.reduce_window(
                jax.nn.relu(conv(p, x)), -np.inf, lax.max, window, window, "VALID"
            )
        return head(p, x.transpose(0, 3, 1, 2).reshape(64, -1))

    return net.training(forward, uniform(64, 28, 28, 1), 10, 64)


def resnet() -> Job:
    net = Net()
    stem = net.conv(3, 16, 3, 1, True)
    blocks = [
        (
            net.conv(a, b, 3, b // a, True),
            net.conv(b, b, 3, 1, True),
            net.conv(a, b, 1, 2, True) if a != b else lambda _, x: x,
        )
        for a, b in [(16, 16), (16, 32), (32, 64)]
    ]
    head = net.linear(64, 10)

    def forward(p: Any, x: Any) -> Any:
        x = jax.nn.relu(stem(p, x))
        for first, second, shortcut in blocks:
            x = jax.nn.relu(second(p, jax.nn.relu(first(p, x))) + shortcut(p, x))
        return head(p, x.mean((1, 2)))

    return net.training(forward, uniform(32, 3, 32, 32).transpose(0, 2, 3, 1), 10, 32)


def gpt() -> Job:
    net = Net()
    words, positions = net.add(uniform(256, 128)), net.add(uniform(64, 128))
    blocks = [
        (
            net.norm(128, (2,)),
            net.linear(128, 384),
            net.linear(128, 128),
            net.norm(128, (2,)),
            net.mlp([128, 512, 128], lambda x: jax.nn.gelu(x, approximate=False)),
        )
        for _ in range(4)
    ]
    norm, head = net.norm(128, (2,)), net.linear(128, 256)

    def forward(p: Any, text: Any) -> Any:
        x = p[words][text] + p[positions]
        for first_norm, into_heads, from_heads, second_norm, feed in blocks:
            parts = jnp.split(into_heads(p, first_norm(p, x)).reshape(16, 64, 12, 32), 3, 2)
            x += from_heads(
                p, jax.nn.dot_product_attention(*parts, is_causal=True).reshape(x.shape)
            )
            x += feed(p, second_norm(p, x))
        return head(p, norm(p, x)).reshape(-1, 256)

    return net.training(forward, labels(256, 16, 64), 256, 16 * 64)


WORKLOADS: dict[str, Callable[[], Job]] = {
    "sim.1000": lambda: simulation(1000),
    "small.chain": small_chain,
    "small.mlp": lambda: mlp(32, [16, 64, 64, 4]),
    "step.cell": cell,
    "step.cnn": cnn,
    "step.resnet": resnet,
    "step.pinn": pinn,
    "step.mlp": lambda: mlp(128, [784, 256, 128, 10]),
    "step.gpt": gpt,
    "policy": lambda: policy(lambda net: net),
    "policy.jacobian": lambda: policy(lambda net: jax.jacrev(net, 1)),
}
