"""Finding parameters that a module does not know it has."""

from retape import errors
from retape._C import Tensor, _checks
from retape.nn.modules import Module


def unlisted_parameters(module: Module, loss: Tensor) -> list[Tensor]:
    """The leaves behind `loss` that are not the module's, such as those of a captured layer."""
    if not loss.requires_grad:
        raise errors.AutogradError("unlisted_parameters: the loss has no history")
    listed = {id(parameter) for parameter in module.parameters()}
    return [leaf for leaf in _checks.leaves_behind(loss) if id(leaf) not in listed]
