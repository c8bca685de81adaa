import collections
import threading

import numpy as np
import pytest

import retape as rt
from retape.utils.data import DataLoader, Dataset, TensorDataset, default_collate, random_split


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

    loader = DataLoader(Twice(), num_workers=workers)
    before = rt.get_rng_state()
    for batch in loader:
        assert batch[0, 0] == batch[0, 1]
    assert rt.equal(rt.get_rng_state(), before)


def test_both_loaders_of_a_zip_end_their_epoch():
    a, b = (DataLoader(TensorDataset(rt.arange(4)), batch_size=2) for _ in range(2))
    assert len(list(zip(a, b, strict=False))) == 2
    b.load_state_dict(b.state_dict())
    assert (b.epoch, len(list(b))) == (1, 2)
