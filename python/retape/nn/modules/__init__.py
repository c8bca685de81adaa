"""Module and the built-in layers. retape.nn has all their names."""

from retape.nn.modules.activation import *  # noqa: F403
from retape.nn.modules.attention import *  # noqa: F403
from retape.nn.modules.batchnorm import *  # noqa: F403
from retape.nn.modules.container import *  # noqa: F403
from retape.nn.modules.conv import *  # noqa: F403
from retape.nn.modules.distance import *  # noqa: F403
from retape.nn.modules.dropout import *  # noqa: F403
from retape.nn.modules.flatten import *  # noqa: F403
from retape.nn.modules.fold import *  # noqa: F403
from retape.nn.modules.linear import *  # noqa: F403
from retape.nn.modules.loss import *  # noqa: F403
from retape.nn.modules.module import *  # noqa: F403
from retape.nn.modules.normalization import *  # noqa: F403
from retape.nn.modules.padding import *  # noqa: F403
from retape.nn.modules.pooling import *  # noqa: F403
from retape.nn.modules.rnn import *  # noqa: F403
from retape.nn.modules.sparse import *  # noqa: F403
from retape.nn.modules.transformer import *  # noqa: F403
from retape.nn.modules.upsampling import *  # noqa: F403
