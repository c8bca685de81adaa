"""The switches of the cards' kernels, which need no card."""

import pytest
from retape._C import _cuda

import retape as rt
import retape.backends.cudnn as cudnn


def test_the_two_tf32_switches_are_separate(monkeypatch):
    def switches():
        return _cuda.matmul_tf32(), _cuda.convolution_tf32()

    assert switches() == (False, True) and rt.get_float32_matmul_precision() == "highest"
    monkeypatch.setattr(rt.backends.cuda.matmul, "allow_tf32", True)
    assert switches() == (True, True) and rt.get_float32_matmul_precision() == "high"
    monkeypatch.setattr(cudnn, "allow_tf32", False)
    assert switches() == (True, False)
    rt.set_float32_matmul_precision("highest")
    assert switches() == (False, False)
    with pytest.raises(ValueError, match="'low'"):
        rt.set_float32_matmul_precision("low")
    with pytest.raises(TypeError):
        cudnn.allow_tf32 = "yes"


def test_either_deterministic_switch_is_enough():
    rt.use_deterministic_algorithms(True)
    cudnn.deterministic = False
    assert _cuda.is_deterministic() and rt.are_deterministic_algorithms_enabled()
    cudnn.deterministic = True
    rt.use_deterministic_algorithms(False)
    assert _cuda.is_deterministic() and cudnn.deterministic
    cudnn.deterministic = False
    assert not _cuda.is_deterministic()


def test_without_cudnn_convolutions_are_repeatable_and_strict():
    with cudnn.flags(enabled=False):
        assert _cuda.is_deterministic() and not _cuda.convolution_tf32() and cudnn.allow_tf32
    assert cudnn.enabled and not _cuda.is_deterministic() and _cuda.convolution_tf32()


def test_cuda_amp_is_amp_for_cards():
    with rt.cuda.amp.autocast(dtype=rt.bfloat16):
        assert rt.get_autocast_dtype("cuda") == rt.bfloat16 and not rt.is_autocast_enabled("cpu")
    assert rt.cuda.amp.GradScaler(8.0).scale(rt.ones(())).item() == 8


def test_there_are_no_other_kinds_of_tensor():
    x = rt.ones(1)
    assert not any([x.is_sparse, x.is_xpu, x.is_mps, x.is_meta, rt.backends.mps.is_available()])
