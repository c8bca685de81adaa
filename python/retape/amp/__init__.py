"""Mixed precision, as in torch.amp."""

from retape.amp.grad_scaler import GradScaler as GradScaler
