"""Datasets and loaders, as in torch.utils.data."""

from retape.utils.data.collate import default_collate as default_collate
from retape.utils.data.dataloader import DataLoader as DataLoader
from retape.utils.data.dataset import Dataset as Dataset
from retape.utils.data.dataset import Subset as Subset
from retape.utils.data.dataset import TensorDataset as TensorDataset
from retape.utils.data.dataset import random_split as random_split
