import collections
import copy
import itertools
import random
import subprocess
import sys
import threading
import types

import numpy as np
import pytest

import retape as rt
from retape.utils.data import (
    DataLoader,
    Dataset,
    Subset,
    TensorDataset,
    default_collate,
    random_split,
)


class Noisy(Dataset):
    def __len__(self):
        return 10

    def __getitem__(self, index):
        return index + rt.rand(())


def noisy_loader(workers, seed=0):
    generator = rt.Generator().manual_seed(seed)
    return DataLoader(Noisy(), 3, shuffle=True, num_workers=workers, generator=generator)


def loader_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("retape-loader")]


def test_batches_of_tensors():
    dataset = TensorDataset(rt.arange(5), rt.ones(5, 2))
    loader = DataLoader(dataset, batch_size=2)
    assert len(loader) == 3
    assert [(x.tolist(), y.shape) for x, y in loader] == [
        ([0, 1], (2, 2)),
        ([2, 3], (2, 2)),
        ([4], (1, 2)),
    ]
    whole = DataLoader(dataset, 2, sampler=[4, 0, 1], drop_last=True)
    assert (len(whole), [x.tolist() for x, _ in whole]) == (1, [[4, 0]])
    chosen = DataLoader(range(9), batch_sampler=[[8], [1, 2]], collate_fn=sum)
    assert list(chosen) == [8, 3]
    assert list(DataLoader("ab", batch_size=None)) == ["a", "b"]


def test_collating_keeps_the_structure():
    Pair = collections.namedtuple("Pair", "x name")
    batch = default_collate([{"a": Pair(np.ones(2), "p"), "b": (1, 0.5)}] * 3)
    assert batch["a"].x.shape == (3, 2)
    assert batch["a"].name == ("p", "p", "p")
    assert [field.dtype for field in batch["b"]] == [rt.int64, rt.float64]
    with pytest.raises(TypeError, match="collate_fn"):
        default_collate([None])


def test_random_samples_depend_on_neither_workers_nor_the_loops_own_draws():
    plain = noisy_loader(0)
    first = rt.cat(list(plain))
    assert sorted(first.long().tolist()) == list(range(10))
    assert [(batch.tolist(), rt.rand(1))[0] for batch in noisy_loader(2)] == [
        batch.tolist() for batch in first.split(3)
    ]
    assert not first.equal(rt.cat(list(plain)))


def test_a_loaded_position_goes_on_with_the_same_batches():
    loader, loaded = noisy_loader(1), noisy_loader(0, seed=9)
    list(loader)
    batches = iter(loader)
    next(batches)
    loaded.load_state_dict(loader.state_dict())
    assert rt.cat(list(loaded)).equal(rt.cat(list(batches)))
    assert rt.cat(list(loaded)).equal(rt.cat(list(loader)))
    with pytest.raises(ValueError, match="batch_size is 1"):
        DataLoader(Noisy(), shuffle=True).load_state_dict(loader.state_dict())


@pytest.mark.parametrize("workers", [0, 1])
def test_an_exception_reaches_the_loop_at_its_batch(workers):
    seen = []
    with pytest.raises(ZeroDivisionError):
        for batch in DataLoader([2, 1, 0, 4], num_workers=workers, collate_fn=lambda b: 2 // b[0]):
            seen.append(batch)
    assert seen == [1, 2]


def test_leaving_a_loop_ends_the_thread():
    before = set(loader_threads())
    loader = noisy_loader(1)
    for _ in loader:
        assert set(loader_threads()) - before
        break
    assert not set(loader_threads()) - before
    assert len(list(loader)) == 4


def test_random_split_deals_every_sample_once():
    parts = random_split(TensorDataset(rt.arange(11)), [0.75, 0.25])
    assert [len(part) for part in parts] == [9, 2]
    dealt = [x for part in parts for (batch,) in DataLoader(part, 4) for x in batch.tolist()]
    assert dealt != sorted(dealt) == list(range(11))
    with pytest.raises(ValueError, match="add up"):
        random_split(range(3), [2, 2])


@pytest.mark.parametrize("workers", [0, 1])
def test_seeding_inside_a_dataset_reaches_its_own_draws_alone(workers):
    class Twice(Dataset):
        def __len__(self):
            return 2

        def __getitem__(self, index):
            rt.manual_seed(7)
            first = rt.rand(1)
            rt.manual_seed(7)
            return rt.cat([first, rt.rand(1)])

    loader = DataLoader(Twice(), num_workers=workers, generator=rt.Generator())
    before = rt.get_rng_state()
    for batch in loader:
        assert batch[0, 0] == batch[0, 1]
    assert rt.equal(rt.get_rng_state(), before)


def test_both_loaders_of_a_zip_end_their_epoch():
    a, b = (DataLoader(TensorDataset(rt.arange(4)), batch_size=2) for _ in range(2))
    assert len(list(zip(a, b, strict=False))) == 2
    b.load_state_dict(b.state_dict())
    assert (b.epoch, len(list(b))) == (1, 2)


def listed(batches):
    return [batch.tolist() for batch in batches]


def printed_by(program):
    start = "import retape as rt\nfrom retape.utils.data import *\n"
    command = [sys.executable, "-c", start + program]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


def test_unseeded_runs_differ_but_split_alike():
    program = "print(rt.rand(4).tolist(), random_split(range(9), [4, 5])[0].indices, sep='|')"
    (first, split), (second, same_split) = (printed_by(program).split("|") for _ in range(2))
    assert (first != second, split) == (True, same_split)


@pytest.mark.parametrize("generator", [None, rt.Generator()])
def test_each_epoch_takes_its_seed_as_it_starts(generator):
    source = generator or rt.default_generator
    loader = DataLoader(range(30), 10, shuffle=True, generator=generator)
    source.manual_seed(4)
    first, state, second = listed(loader), source.get_state(), listed(loader)
    source.manual_seed(4)
    assert listed(loader) == first != second
    source.set_state(state)
    assert listed(DataLoader(range(30), 10, shuffle=True, generator=generator)) == second


@pytest.mark.parametrize("batch_size", [10, 30])
def test_a_look_at_one_batch_is_no_epoch(batch_size):
    loader = DataLoader(range(30), batch_size, shuffle=True)
    assert next(iter(loader)).tolist() != next(iter(loader)).tolist()
    assert loader.epoch == 0
    assert sorted(rt.cat(list(loader)).tolist()) == list(range(30))
    assert loader.epoch == 1


@pytest.mark.parametrize("workers", [0, 2])
def test_an_endless_sampler_is_read_as_far_as_needed(workers):
    indices = itertools.count()
    loader = DataLoader(range(10**10), 2, sampler=indices, num_workers=workers)
    assert listed(itertools.islice(loader, 2)) == [[0, 1], [2, 3]]
    assert next(indices) <= 12
    assert next(iter(DataLoader(range(10**10), 2, num_workers=workers))).tolist() == [0, 1]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_samplers_exception_comes_after_its_batches(workers):
    seen = []
    with pytest.raises(ZeroDivisionError):
        for batch in DataLoader(range(9), sampler=(4 // i for i in (1, 2, 0)), num_workers=workers):
            seen.append(batch.item())
    assert seen == [4, 2]


class Drawing:
    """A sampler without a length."""

    def __init__(self, draw=lambda: rt.randint(100, ()).item()):
        self.draw = draw

    def __iter__(self):
        return (self.draw() for _ in range(8))


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("taken", [1, 2, 4])
def test_a_sampler_resumes_with_the_generators_state(workers, taken):
    def two_epochs(loader):
        return [batch for _ in range(loader.epoch, 2) for batch in listed(loader)]

    first, second, third = (
        DataLoader(range(100), 2, sampler=Drawing(), num_workers=workers) for _ in range(3)
    )
    expected = two_epochs(first)
    assert expected[:4] != expected[4:]
    rt.manual_seed(0)
    head = listed(itertools.islice(second, taken))
    third.load_state_dict(second.state_dict())
    assert head + two_epochs(third) == expected


def test_a_position_of_version_1_keeps_its_samplers_numbers():
    loader = DataLoader(range(100), 2, sampler=Drawing())
    layout = {"dataset_size": 100, "batch_size": 2, "shuffle": False}
    loader.load_state_dict({"seed": -4330730038452097958, "epoch": 1, "batch": 1} | layout)
    assert listed(loader) == [[44, 38], [12, 7], [51, 44]]
    assert listed(loader) == [[67, 12], [60, 51], [26, 15], [94, 55]]


def test_a_sampler_that_cannot_repeat_its_order_is_refused_in_mid_epoch():
    own = random.Random(1)
    loader = DataLoader(range(100), 2, sampler=Drawing(lambda: own.randrange(100)))
    listed(itertools.islice(loader, 2))
    loader.load_state_dict(loader.state_dict())
    with pytest.raises(ValueError, match="another order"):
        listed(loader)
    assert loader.batches_done == 2
    loader.batches_done = 0
    assert (len(listed(loader)), loader.epoch) == (4, 1)


def test_a_position_saved_for_another_subset_is_refused():
    part, other = random_split(range(20), [10, 10])
    saved = DataLoader(part).state_dict()
    DataLoader(Subset(range(20), np.array(part.indices))).load_state_dict(saved)
    with pytest.raises(ValueError, match="another subset"):
        DataLoader(other).load_state_dict(saved)


def test_a_splits_indices_are_a_list_that_is_open_to_change():
    part, _ = random_split(range(10), [4, 6], rt.Generator())
    assert list(part) == listed(DataLoader(copy.deepcopy(part), 4))[0] == [3, 5, 4, 2]
    assert [type(sample) for sample in part] == [int] * 4
    part.indices.append(9)
    assert listed(DataLoader(part, 9)) == [[3, 5, 4, 2, 9]]


def test_a_forked_child_finishes_a_loop_that_has_a_worker():
    program = """
import os, signal
loader = DataLoader(range(40), 2, num_workers=1)
batches = iter(loader)
next(batches)
child = os.fork()
signal.alarm(60)
if child:
    os.waitpid(child, 0)
print(rt.cat([*batches, *loader]).tolist() == [*range(2, 40), *range(40)], flush=True)
"""
    assert printed_by(program).split() == ["True", "True"]


def test_collating_keeps_the_samples_class():
    class Sample(dict):
        def __init__(self, x, origin):
            super().__init__(x=x)
            self.origin = origin

    class Row(list):
        pass

    samples = [Sample(Row([1, 2]), "a"), Sample(Row([3, 4]), "b")]
    batch = default_collate(samples)
    assert (type(batch), batch.origin, type(batch["x"])) == (Sample, "a", Row)
    assert (listed(batch["x"]), samples[0]) == ([[1, 3], [2, 4]], {"x": [1, 2]})
    frozen = default_collate([types.MappingProxyType({"x": 1})] * 2)
    assert (type(frozen), frozen["x"].tolist()) == (types.MappingProxyType, [1, 1])
    assert listed(default_collate([range(2)] * 2)) == [[0, 0], [1, 1]]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_look_leaves_the_last_batch_of_a_loaded_epoch(workers):
    loader = DataLoader(range(8), 2)
    batches = iter(loader)
    for _ in range(3):
        next(batches)
    loaded = DataLoader(range(8), 2, num_workers=workers)
    loaded.load_state_dict(loader.state_dict())
    next(iter(loaded))
    assert loaded.epoch == 0
    assert [batch.tolist() for batch in loaded] == [[6, 7]]


@pytest.mark.parametrize("name", ["seed", "epoch", "batch", "loops", "subset", "sampled"])
@pytest.mark.parametrize("value", ["1", 1.5, 2**64])
def test_a_position_with_a_bad_number_is_refused(name, value):
    loader = DataLoader(range(4))
    saved = loader.state_dict()
    with pytest.raises(ValueError, match=f'"{name}" must be'):
        loader.load_state_dict(saved | {name: value})
    loader.load_state_dict(saved | {"note": value})
    assert loader.state_dict() == saved
