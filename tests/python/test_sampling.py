"""Samplers, joined datasets, streams and several prefetching threads."""

import itertools
import random
import threading
from collections import Counter

import numpy as np
import pytest

import retape as rt
from retape.utils import data


def listed(batches):
    return [batch.tolist() for batch in batches]


class Noisy(data.IterableDataset):
    def __init__(self, noise=0.0):
        self.noise = noise

    def __iter__(self):
        worker = data.get_worker_info()
        first, step = (worker.id, worker.num_workers) if worker else (0, 1)
        return (i + self.noise * rt.rand(()) for i in range(first, 7, step))


def test_samplers():
    rt.manual_seed(0)
    assert list(data.SequentialSampler("abc")) == [0, 1, 2]
    assert Counter(data.RandomSampler("abc", num_samples=6)) == {0: 2, 1: 2, 2: 2}
    assert len(set(data.RandomSampler(range(50), replacement=True))) < 50
    assert sorted(data.SubsetRandomSampler([9, 2, 7])) == [2, 7, 9]
    counts = Counter(data.WeightedRandomSampler([1, 0, 3], 40000))
    assert counts[1] == 0 and abs(counts[0] - 10000) < 450
    batches = data.BatchSampler(range(5), 2, drop_last=False)
    assert (len(batches), list(batches)) == (3, [[0, 1], [2, 3], [4]])
    first, second = (
        list(data.RandomSampler(range(20), generator=rt.Generator().manual_seed(1))) for _ in "ab"
    )
    assert first == second != sorted(first)
    with pytest.raises(ValueError, match="at least 0"):
        list(data.WeightedRandomSampler([1, -1], 2))


@pytest.mark.parametrize("drop_last", [False, True])
def test_the_ranks_of_a_distributed_sampler_share_the_samples(drop_last):
    samplers = [data.DistributedSampler(range(20), 3, r, drop_last=drop_last) for r in range(3)]
    before = [list(sampler) for sampler in samplers]
    assert [len(share) for share in before] == [6 if drop_last else 7] * 3
    assert len(set(itertools.chain(*before))) == (18 if drop_last else 20)
    samplers[0].set_epoch(1)
    assert list(samplers[0]) != before[0]


def test_joined_datasets():
    joined = data.Subset("ab", [1]) + data.ConcatDataset([[], "cd"])
    assert list(joined) == ["b", "c", "d"] and joined[-1] == "d"
    assert len(list(Noisy() + Noisy())) == 14
    with pytest.raises(TypeError, match="ChainDataset"):
        data.ConcatDataset([Noisy()])


@pytest.mark.parametrize("num_workers", [0, 4])
def test_a_stream_gives_each_sample_once_and_resumes(num_workers):
    loader = data.DataLoader(Noisy(), 3, num_workers=num_workers)
    for epoch in (1, 2):
        assert (listed(loader), loader.epoch) == ([[0, 1, 2], [3, 4, 5], [6]], epoch)
    assert len(list(data.DataLoader(Noisy(), 3, drop_last=True, num_workers=num_workers))) == 2
    assert listed(data.DataLoader(Noisy(), None, num_workers=num_workers)) == list(range(7))

    first, second = (data.DataLoader(Noisy(1.0), 2, num_workers=num_workers) for _ in "ab")
    loop = iter(first)
    next(loop), next(loop)
    second.load_state_dict(first.state_dict())
    assert listed(second) == listed(loop) != []
    with pytest.raises(ValueError, match="its own order"):
        data.DataLoader(Noisy(), shuffle=True)


def test_several_threads_work_at_once_and_give_one_threads_batches():
    together = threading.Barrier(3, timeout=60)

    class Samples:
        opened_by = None

        def __len__(self):
            return 6

        def __getitem__(self, index):
            if worker := data.get_worker_info():
                assert self.opened_by == worker.id
                together.wait()
            return rt.rand(())

    def start(number):
        data.get_worker_info().dataset.opened_by = number
        rt.manual_seed(0)

    rt.manual_seed(1)
    alone = listed(data.DataLoader(Samples(), shuffle=True))
    rt.manual_seed(1)
    three = data.DataLoader(Samples(), shuffle=True, worker_init_fn=start, prefetch_threads=3)
    assert listed(three) == alone
    assert data.get_worker_info() is None


class Drawn:
    def __init__(self, draw):
        self.draw = draw

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.draw()


def test_a_workers_seed_differs_between_epochs():
    class Seeds(data.IterableDataset):
        def __iter__(self):
            return iter([rt.initial_seed() % 2**32])

    for dataset in Seeds(), Drawn(lambda: data.get_worker_info().seed):
        loader = data.DataLoader(dataset, num_workers=1, generator=rt.Generator())
        assert len({listed(loader)[0][0] for _ in range(3)}) == 3


@pytest.mark.parametrize("threads", [1, 2])
def test_seeds_from_worker_init_fn_hold_for_the_batches_alone(threads):
    def start(_):
        random.seed(rt.initial_seed())
        np.random.seed(rt.initial_seed() % 2**32)

    def epochs():
        samples = Drawn(lambda: (random.random(), np.random.rand()))
        options = {"generator": rt.Generator(), "prefetch_threads": threads}
        loader = data.DataLoader(samples, 2, num_workers=2, worker_init_fn=start, **options)
        return [(listed(batch), random.random()) for _ in range(2) for batch in loader]

    random.seed(1)
    (first, own), (second, _) = (zip(*epochs(), strict=True) for _ in range(2))
    random.seed(1)
    assert first == second and first[:2] != first[2:]
    assert list(own) == [random.random() for _ in own]


def test_a_timeout_ends_the_wait_for_a_batch():
    release = threading.Event()
    loop = iter(data.DataLoader(Drawn(release.wait), num_workers=1, timeout=0.01))
    with pytest.raises(TimeoutError):
        next(loop)
    release.set()
