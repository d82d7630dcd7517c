"""A small model and its batches. Every rank can compute what one process would learn."""

import torch
from torch import nn

BATCH = 12


class Branches(nn.Module):
    """The branch `rare` serves only the first example, so only rank 0 has its gradient."""

    def __init__(self, seed):
        super().__init__()
        torch.manual_seed(seed)
        self.left, self.right, self.rare = (nn.Linear(300, 300) for _ in range(3))
        self.head = nn.Linear(300, 3)

    def forward(self, inputs, is_first, swaps=False):
        order = [self.right, self.left] if swaps else [self.left, self.right]
        hidden = order[0](inputs) + order[1](inputs)
        if is_first:
            hidden = torch.cat([hidden[:1] + self.rare(inputs[:1]), hidden[1:]])
        return self.head(hidden.tanh())


def loss_of(model, step, rank=0, size=1, device="cpu", rare=True):
    generator = torch.Generator().manual_seed(step)
    inputs = torch.randn(BATCH, 300, generator=generator).chunk(size)[rank].to(device)
    labels = torch.randint(3, (BATCH,), generator=generator).chunk(size)[rank].to(device)
    # Odd ranks get their gradients in another order.
    return nn.functional.cross_entropy(model(inputs, rare and rank == 0, rank % 2 == 1), labels)


def sgd(model):
    return torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)


def one_process(steps, rare=True, clip=None):
    model = Branches(0)
    optimizer = sgd(model)
    for step in range(steps):
        optimizer.zero_grad()
        loss_of(model, step, rare=rare).backward()
        if clip:
            nn.utils.clip_grad_norm_(model.parameters(), clip)
        optimizer.step()
    return model.state_dict()


def check(what, found, expected, tolerance=2e-6):
    error = max(float((found[name].cpu() - expected[name]).abs().max()) for name in expected)
    assert error < tolerance, f"{what}: {error}"
    print(f"{what}: within {error:.1e}")
