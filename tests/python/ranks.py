"""What each rank of test_distributed.py runs. It passes in a world of any size."""

import copy

import pytest

import retape as rt
from retape import distributed as dist
from retape import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 1))
        self.unused = nn.Linear(1, 1)
        self.register_buffer("last", rt.zeros(()))

    def forward(self, x):
        self.last = x.sum()
        return self.layers(x).square().mean()


def check_collectives(rank, size):
    total = rt.tensor([rank + 1.0])
    dist.all_reduce(total, async_op=True).wait()
    assert total.item() == size * (size + 1) / 2
    largest = rt.tensor(rank)
    dist.reduce(largest, 0, dist.ReduceOp.MAX)
    assert largest.item() == (size - 1 if rank == 0 else rank)
    dist.broadcast(largest, 0)
    assert largest.item() == size - 1
    parts, whole = [rt.zeros(1) for _ in range(size)], rt.zeros(size)
    dist.all_gather(parts, rt.full((1,), float(rank)))
    dist.all_gather_into_tensor(whole, rt.full((1,), float(rank)))
    assert rt.cat(parts).tolist() == whole.tolist() == list(range(size))
    if size > 1:
        with pytest.raises(rt.errors.DistributedError, match="the ranks differ"):
            dist.all_reduce(rt.zeros(rank + 1))


def check_training(rank, size):
    rt.manual_seed(rank)
    parallel = nn.parallel.DistributedDataParallel(Net())
    alone = copy.deepcopy(parallel).module
    optimizers = [rt.optim.Adam(net.parameters(), lr=0.1) for net in (parallel, alone)]
    rt.manual_seed(0)
    for first, second in rt.randn(5, 2, size, 4, 3):
        with parallel.no_sync():
            parallel(first[rank]).backward()
        parallel(second[rank]).backward()
        (alone(first) + alone(second)).backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        assert parallel.module.last == second[0].sum()
    for ours, theirs in zip(parallel.parameters(), alone.parameters(), strict=True):
        rt.testing.assert_close(ours, theirs, rtol=0, atol=1e-10)
    with rt.no_grad():
        assert copy.deepcopy(parallel)(first[0]) == parallel(first[0])
    with pytest.raises(ValueError, match="cannot train"):
        copy.deepcopy(parallel)(first[0])
    dist.all_reduce(parallel(first[0]))
    assert "module.unused.bias" in parallel.state_dict()


if __name__ == "__main__":
    rt.set_default_dtype(rt.float64)
    dist.init_process_group("gloo")
    check_collectives(dist.get_rank(), dist.get_world_size())
    check_training(dist.get_rank(), dist.get_world_size())
    print("passed among", dist.get_world_size())
    dist.destroy_process_group()
