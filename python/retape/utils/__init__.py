from retape.utils import dlpack as dlpack
