from retape.nn import functional as functional
from retape.nn import utils as utils
