"""Small models to pack, and what the tests ask of a packed one."""

import copy

import torch
from torch import nn

import myops
from myops.packing import PackedWeight

FORMATS = [None, "int16", "int8", "int4"]


class Conv1D(nn.Module):
    """As transformers defines it."""

    def __init__(self, outputs, width):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(width, outputs) / 8)
        self.bias = nn.Parameter(torch.randn(outputs))

    def forward(self, x):
        rows = torch.addmm(self.bias, x.view(-1, x.size(-1)), self.weight)
        return rows.view(*x.shape[:-1], -1)


Conv1D.__module__ = "transformers.pytorch_utils"


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(90, 33)
        self.block = nn.Sequential(nn.Linear(33, 70), nn.ReLU(inplace=True), nn.Linear(70, 33))
        self.head = nn.Linear(33, 90, bias=False)
        self.head.weight = self.embed.weight

    def forward(self, tokens):
        return self.head(self.block(self.embed(tokens)))


TOKENS = torch.arange(14).view(2, 7) * 6


def packed_copy(model, **options):
    with myops.use(include=(), batch_invariant=True):  # so that no processor skips a dtype
        return myops.pack(copy.deepcopy(model), **options)


def packed_names(model):
    found = model.named_parameters(remove_duplicate=False)
    return {name.removesuffix(".weight") for name, own in found if isinstance(own, PackedWeight)}


def assert_close(got, expected):
    torch.testing.assert_close(got, expected, rtol=1e-4, atol=1e-4)


def table_format(weights):
    return {None: "float32", "int4": "int8"}.get(weights, weights)


def formats_in(model):
    return {own.name: own.format for own in myops.describe(model).entries if own.is_packed}
