"""Optimisers and schedules, as in torch.optim."""

from retape.optim import lr_scheduler as lr_scheduler
from retape.optim import swa_utils as swa_utils
from retape.optim._built_in import LBFGS as LBFGS
from retape.optim._built_in import SGD as SGD
from retape.optim._built_in import Adagrad as Adagrad
from retape.optim._built_in import Adam as Adam
from retape.optim._built_in import AdamW as AdamW
from retape.optim._built_in import RMSprop as RMSprop
from retape.optim._rarer import Adadelta as Adadelta
from retape.optim._rarer import Adamax as Adamax
from retape.optim._rarer import NAdam as NAdam
from retape.optim._rarer import RAdam as RAdam
from retape.optim._rarer import Rprop as Rprop
from retape.optim.optimizer import Optimizer as Optimizer
