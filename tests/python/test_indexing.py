import numpy as np
import pytest

import retape as rt

S = np.s_
INDICES = [
    *(1, -1, np.int16(1), (), None, ..., True, False, [], [1, 0], [True, False]),
    *(S[1:], S[:, ::2], S[..., -3:99], S[: 2**70], S[None, 0, ..., None], S[1, 2, 3]),
    *(
        S[[0, 1], [2, 0]],
        S[:, [[0], [2]], [1, 3]],
        S[[1], :, [2]],
        S[:, (0, 2)],
        S[range(2), range(2)],
    ),
    *(np.array([1, 0]), np.array([1, 0], dtype=">i2"), np.arange(2)[::-1], np.array(1)),
    np.arange(6).reshape(2, 3) % 2 == 0,
]


@pytest.mark.parametrize("index", INDICES, ids=repr)
def test_reading_and_assigning_agree_with_numpy(index):
    array = np.arange(24.0).reshape(2, 3, 4)
    tensor = rt.tensor(array)
    np.testing.assert_array_equal(tensor[index].numpy(), array[index], strict=True)
    for target in (array, tensor):
        target[index] += 100
    assert tensor.tolist() == array.tolist()
    for target in (array, tensor):
        target[index] = -1
    assert tensor.tolist() == array.tolist()


def test_tensors_as_indices_and_bounds():
    x = rt.arange(6).view(2, 3)
    assert x[rt.tensor(1), rt.tensor(1) :].tolist() == [4, 5]
    assert x[x > 3].tolist() == [4, 5]
    x[rt.tensor([1])] = np.array([7, 8, 9])
    assert x.tolist() == [[0, 1, 2], [7, 8, 9]]


def test_a_short_list_of_lists_is_a_tuple_as_in_pytorch():
    assert rt.arange(6).view(2, 3)[[[0, 1], [2, 0]]].tolist() == [2, 3]


@pytest.mark.parametrize("index", [2, -3, 2**70, 1.0, "a", [0.5], [2], (0, 0, 0), [True]], ids=repr)
def test_a_bad_index_raises_and_writes_nothing(index):
    x = rt.zeros(2, 3)
    with pytest.raises(IndexError):
        x[index]
    with pytest.raises(IndexError):
        x[index] = 1
    assert not x.any()


@pytest.mark.parametrize("step", [0, -1])
def test_a_step_must_be_positive(step):
    with pytest.raises(ValueError, match="step"):
        rt.zeros(3)[::step]
