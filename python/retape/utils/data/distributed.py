"""A dataset dealt among ranks."""

from collections.abc import Iterator, Sized

from retape import distributed, errors
from retape._C import Generator, _training, arange
from retape.utils.data.sampler import Sampler, numbers_in


class DistributedSampler(Sampler[int]):
    """This rank's share of the samples, in an order that follows from `seed` and the epoch.

    All ranks get equally many: the first samples come again, or with `drop_last` the last go.
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        self.num_replicas = distributed.get_world_size() if num_replicas is None else num_replicas
        self.rank = distributed.get_rank() if rank is None else rank
        if not 0 <= self.rank < self.num_replicas:
            raise errors.ValueError(
                f"DistributedSampler: rank {self.rank} is not among {self.num_replicas} ranks"
            )
        self.dataset, self.shuffle, self.seed, self.drop_last = dataset, shuffle, seed, drop_last
        self.epoch = 0

    @property
    def num_samples(self) -> int:
        """Of each rank in an epoch."""
        return _training.batch_count(len(self.dataset), self.num_replicas, self.drop_last)

    def set_epoch(self, epoch: int) -> None:
        """Call it before each epoch, or all have the same order."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[int]:
        size = len(self.dataset)
        own = (arange(len(self), device="cpu") * self.num_replicas + self.rank) % max(size, 1)
        if self.shuffle:
            own = _training.random_order(size, Generator().manual_seed(self.seed + self.epoch))[own]
        return numbers_in(own)

    def __len__(self) -> int:
        return self.num_samples
