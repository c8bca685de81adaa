from retape.utils import checkpoint as checkpoint
from retape.utils import data as data
from retape.utils import dlpack as dlpack
from retape.utils import hooks as hooks
from retape.utils import tensorboard as tensorboard
