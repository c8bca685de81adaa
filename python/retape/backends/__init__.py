"""The switches of the cards' kernels, under PyTorch's names."""

from retape.backends import cuda as cuda
from retape.backends import cudnn as cudnn
from retape.backends import mps as mps
