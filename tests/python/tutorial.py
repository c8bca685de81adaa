"""A first lesson in tensors. It runs, and type-checks, with torch or retape as the import."""

import math

import numpy as np

import retape as torch
import retape.nn.functional as F

# Making tensors
x = torch.tensor([[1, 2], [3, 4]])
print(x, x.dtype, x.shape, x.device, x.dim(), x.numel())
print(torch.ones_like(x), torch.zeros((2, 3)), torch.full((2,), math.pi, dtype=torch.float64))
print(torch.arange(0, 10, 3), torch.linspace(0, 1, steps=5), torch.eye(2))
print(torch.rand_like(x, dtype=torch.float).shape, torch.randint(0, 5, (2, 3)).size())
print(torch.FloatTensor([1, 2]), x.type(torch.DoubleTensor), x.float().type(), x.to(torch.int16))
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
print(f"working on {device}: {x.to(device).sum()}")

# Indexing and views
grid = torch.arange(12.0).reshape(3, 4)
print(grid[0], grid[:, -1], grid[..., None].shape, grid[1:, ::2], grid[[0, 2], [1, 3]])
grid[:, 1] = 0
grid[grid > 9] = -1
grid.view(-1)[0] += 5
print(grid, grid.T.is_contiguous(), grid.permute(1, 0).stride(), grid.unsqueeze(0).squeeze().shape)
rows, columns = grid.shape
for row in grid:
    print(row.tolist(), len(row) == columns)

# Arithmetic
print(grid @ grid.T, (grid * 2 - 1) / 4, 2 ** grid[0], grid.clamp(min=0, max=4))
print(torch.cat([x, x], dim=1), torch.stack((x, x)).shape, x + torch.tensor([10, 20]))
values, indices = grid.max(dim=1)
print(values, indices, grid.sort(descending=True).values, grid.topk(2, dim=0))
print(grid.mean(), grid.sum(0, keepdim=True), grid.std(dim=1), grid.argmax().item())
print(torch.where(grid > 4, grid, 0.0), torch.einsum("ij,jk->ik", x, x), torch.unique(grid))
print(grid.add_(1).sqrt_())

# NumPy
array = np.ones(3)
shared = torch.from_numpy(array)
np.add(array, 1, out=array)
shared.mul_(2)
print(shared, array, shared.numpy().dtype)

# Fitting a classifier by hand
inputs = torch.linspace(-2, 2, 24).view(12, 2).sin()
labels = (inputs[:, 0] > 0).long()
weight = torch.zeros(2, 2, requires_grad=True)
bias = torch.zeros(2).requires_grad_()
for step in range(31):
    loss = F.cross_entropy(F.linear(inputs, weight, bias), labels)
    loss.backward()
    with torch.no_grad():
        weight -= 0.5 * weight.grad
        bias -= 0.5 * bias.grad
    weight.grad = None
    bias.grad.zero_()
    if step % 10 == 0:
        print(f"step {step}: loss {loss.item():.3f}")
print(weight, F.softmax(inputs @ weight.T + bias, dim=1).argmax(1).eq(labels).float().mean())

# Higher derivatives
t = torch.tensor(2.0, requires_grad=True)
(slope,) = torch.autograd.grad(t**3, t, create_graph=True)
(curvature,) = torch.autograd.grad(slope, t)
print(slope.detach(), curvature, t * t, t.is_leaf, (t * t).grad_fn is not None)
