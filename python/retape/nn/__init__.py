from retape.nn import functional as functional
