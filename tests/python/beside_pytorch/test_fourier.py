"""The options of the Fourier functions that the samples of the parity run leave out."""

import pytest
import torch

import retape as rt

pytestmark = pytest.mark.filterwarnings("ignore:(A window was not|The length of signal)")

STFT = "t.stft(x, 12, 3, 8, w, return_complex=True, {})"
ISTFT = "t.istft(z, 8, 3, window=w, {})"
CALLS = [
    *(STFT.format(f"pad_mode='{mode}'") for mode in ("constant", "replicate", "circular")),
    STFT.format("normalized=True, onesided=False"),
    STFT.format("center=False, align_to_window=True"),
    "x.stft(9, win_length=4, return_complex=True)",
    "t.stft(x.float(), 8, window=w * 1j)",
    *(ISTFT.format(options) for options in ("length=7", "length=40", "normalized=True")),
    "z.istft(5, 1, 4, return_complex=True)",
    "t.fft.ifft(x, norm='ortho')",
    "t.fft.irfftn(z, s=(3, -1), dim=(2, 1), norm='forward')",
    "t.fft.rfft2(x, s=(5, 131))",
    "t.fft.hfft(z, 11, 1)",
    "t.hamming_window(7, False, 0.6, 0.3, dtype=t.float64) * w[0]",
]


def result_and_gradients(call, library):
    torch.manual_seed(0)
    values = {
        "x": torch.randn(2, 30, dtype=torch.float64),
        "z": torch.randn(2, 5, 6, dtype=torch.complex128),
        "w": torch.rand(8, dtype=torch.float64) + 0.5,
    }
    leaves = {name: library.from_dlpack(x).requires_grad_() for name, x in values.items()}
    result = eval(call, {"t": library, **leaves})
    weights = torch.randn(tuple(result.shape), dtype=torch.complex128)
    (result * library.from_dlpack(weights)).real.sum().backward()
    grads = [x.grad for x in leaves.values() if x.grad is not None]
    return [x if library is torch else torch.from_dlpack(x.detach()) for x in (result, *grads)]


@pytest.mark.parametrize("call", CALLS)
def test_agrees_with_pytorch(call):
    torch.testing.assert_close(result_and_gradients(call, rt), result_and_gradients(call, torch))


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ("rt.fft.fft(x, norm='none')", "fft: norm"),
        ("rt.fft.fftn(x, dim=())", "dim cannot be empty"),
        ("rt.stft(x, 4)", "stft: a real signal needs return_complex"),
        ("rt.stft(x, 4, pad_mode='zeros')", "stft: pad_mode"),
    ],
)
def test_bad_arguments_are_explained(call, complaint):
    with pytest.raises(ValueError, match=complaint):
        eval(call, {"rt": rt, "x": rt.ones(8)})
