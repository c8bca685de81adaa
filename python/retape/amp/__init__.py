"""Mixed precision, as in torch.amp."""

from retape._autocast import autocast as autocast
from retape.amp.custom import custom_bwd as custom_bwd
from retape.amp.custom import custom_fwd as custom_fwd
from retape.amp.grad_scaler import GradScaler as GradScaler
