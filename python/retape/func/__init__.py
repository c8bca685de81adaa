"""Transforms of functions, as torch.func has them. They nest in any order."""

from retape.func._derivatives import grad as grad
from retape.func._derivatives import grad_and_value as grad_and_value
from retape.func._derivatives import hessian as hessian
from retape.func._derivatives import jacfwd as jacfwd
from retape.func._derivatives import jacrev as jacrev
from retape.func._derivatives import jvp as jvp
from retape.func._derivatives import vjp as vjp
from retape.func._modules import functional_call as functional_call
from retape.func._modules import stack_module_state as stack_module_state
from retape.func._vmap import vmap as vmap
