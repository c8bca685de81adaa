from retape.utils import data as data
from retape.utils import dlpack as dlpack
