"""Mixed precision, as in torch.amp."""

from retape._autocast import autocast as autocast
from retape.amp.grad_scaler import GradScaler as GradScaler
