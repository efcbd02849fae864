"""A small causal transformer whose only sense of position is a convention, and how it is trained."""

from dataclasses import dataclass

import numpy as np
import polyrope as pr
import torch
from polyrope.torch import Rotary, attend
from tasks import COLOURS, FEATURES, Batch, Stage, Task
from torch import Tensor, nn

HEADS = 4
HEAD_DIM = 32
WIDTH = 64
SCENES_PER_STEP = 32
TEST_SCENES = 512


@dataclass(frozen=True)
class Design:
    name: str
    convention: pr.Convention
    learn: bool = False  # whether the frequencies are trained too


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.q, self.k, self.v = (nn.Linear(WIDTH, HEADS * HEAD_DIM) for _ in range(3))
        self.out = nn.Linear(HEADS * HEAD_DIM, WIDTH)

    def forward(self, x: Tensor, coordinates: Tensor, rotary: Rotary) -> Tensor:
        normed = self.norm(x)
        q, k, v = (project(normed).unflatten(-1, (HEADS, HEAD_DIM)) for project in (self.q, self.k, self.v))
        return x + self.out(attend(q, k, v, coordinates, rotary, causal=True).flatten(-2))


class Network(nn.Module):
    def __init__(self, design: Design) -> None:
        super().__init__()
        self.rotary = Rotary(design.convention, learn=design.learn)
        self.embedding = nn.Embedding(FEATURES, WIDTH)
        self.first, self.second = Attention(), Attention()
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, COLOURS))
        nn.init.normal_(self.embedding.weight, std=0.3)
        # From a plain start, learning stalls for longer than a run. So the first layer starts out attending to what
        # its design says is near, and the second to what looks alike.
        nn.init.constant_(self.first.q.bias, 1.5)
        nn.init.constant_(self.first.k.bias, 1.5)
        self.second.q.weight.data.copy_(self.second.k.weight)

    def forward(self, batch: Batch) -> Tensor:
        """The logits of each answer, as [scene, question, colour]."""
        x = self.embedding(torch.from_numpy(batch.tokens)).sum(-2)
        for layer in (self.first, self.second):
            x = layer(x, torch.from_numpy(batch.coordinates), self.rotary)
        return self.head(x[:, -batch.answers.shape[1] :])


def train_and_test(task: Task, design: Design, seed: int, steps: int) -> list[float]:
    """The share of right answers on new scenes like the trained ones, and in the task's test of transfer."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    network = Network(design)
    optimizer = torch.optim.Adam(network.parameters(), 3e-3, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 20, 1, 3 - 3 * step / steps))
    for _ in range(steps):
        batch = task.make(design.convention, random, SCENES_PER_STEP, Stage.TRAIN)
        nn.functional.cross_entropy(network(batch).mT, torch.from_numpy(batch.answers)).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()

    tests = [task.make(design.convention, random, TEST_SCENES, stage) for stage in (Stage.TEST, Stage.TRANSFER)]
    with torch.no_grad():
        return [float((network(test).argmax(-1).numpy() == test.answers).mean()) for test in tests]
