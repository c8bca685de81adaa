import io

import pytest

import retape as rt


@pytest.mark.parametrize("format", ["pytorch", "safetensors"])
def test_ties_go_from_one_card_through_a_file_to_another(format):
    values, file = rt.arange(4.0).to("cuda:0"), io.BytesIO()
    rt.save([values[:2], values[1:3]], file, format=format)
    file.seek(0)
    first, second = rt.load(file, map_location="cuda:1")
    assert (first.device, first.tolist(), second.tolist()) == (rt.device("cuda:1"), [0, 1], [1, 2])
    assert second.data_ptr() == first.data_ptr() + 4
