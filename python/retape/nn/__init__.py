"""Modules, layers and their initialisation."""

from retape.nn import functional as functional
from retape.nn import init as init
from retape.nn import modules as modules
from retape.nn import parallel as parallel
from retape.nn import utils as utils
from retape.nn.modules import *  # noqa: F403
from retape.nn.modules._strays import Unlisted as Unlisted
from retape.nn.parameter import Buffer as Buffer
from retape.nn.parameter import Parameter as Parameter
from retape.nn.unlisted import unlisted_parameters as unlisted_parameters
