"""nn.Embedding and nn.EmbeddingBag in 8 bits."""

import copy
import itertools
import pickle

import pytest
import torch
from optimized import names_in, natively
from packed_models import formats_in
from torch import nn

import myops

pytestmark = pytest.mark.cpu_kernels

ROWS = 1000


def with_its_values(packed, plain):
    return plain.requires_grad_(False).load_state_dict({"weight": packed.weight.unpack()}) and plain


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("length", [8, 64, 203])
def test_an_embedding(length, dtype):
    plain = nn.Embedding(ROWS, length, padding_idx=3).to(dtype)
    plain.weight.data[:, 1] *= 300
    packed, tokens = myops.pack(copy.deepcopy(plain), "int4"), torch.randint(ROWS, (3, 50)).T
    assert formats_in(packed) == {"weight": "int8"} and not packed.weight.unpack()[3].any()
    assert myops.describe(packed).bytes < ROWS * (length + 2 + length // 32) + 999
    got, expected = packed(tokens).detach(), plain(tokens).detach()
    errors = (got - expected).float().norm(dim=(0, 1)) / expected.float().norm(dim=(0, 1))
    assert errors.max() < 0.009 and torch.equal(got, packed.weight.unpack()[tokens])
    weight = packed.weight.detach()
    for gather in (packed, lambda rows: weight[rows - ROWS], lambda rows: weight[rows.int()]):
        assert torch.equal(gather(tokens), got)
    assert torch.equal(weight.index_select(0, tokens[0]), got[0])
    for bad in (-1, ROWS):
        with pytest.raises(IndexError, match=f"index {bad} is out of range"):
            packed(torch.tensor([1, bad]))


def test_which_tables_stay():
    model = nn.ModuleDict(
        {
            "words": nn.Embedding(ROWS, 64),
            "small": nn.Embedding(512, 64),
            "thin": nn.EmbeddingBag(ROWS, 1),
            "embed_positions": nn.Embedding(2048, 8),
            "wpe": nn.Embedding(2048, 8),
            "posts": nn.Embedding(2048, 8),
            "normed": nn.Embedding(ROWS, 8, max_norm=1),
            "head": nn.Linear(8, ROWS),
            "tied": nn.Embedding(ROWS, 8),
        }
    )
    model.tied.weight = model.head.weight
    with pytest.warns(UserWarning, match="a table is packed only to quantize it"):
        assert not formats_in(myops.pack(model, exclude="head"))
    myops.pack(model.tied, "int8")
    assert [*formats_in(myops.pack(model, "int8", "head"))] == ["words.weight", "posts.weight"]


@pytest.mark.parametrize("holds_floats", [False, True])
@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_bags(mode, holds_floats):
    for length, has_end, padding in itertools.product((9, 64, 200), (False, True), (None, -995)):
        plain = nn.EmbeddingBag(ROWS, length, None, 2, False, mode, False, None, has_end, padding)
        plain.weight.data *= torch.rand(length)
        packed = myops.pack(copy.deepcopy(plain), "int8")
        if holds_floats:
            with pytest.warns(UserWarning, match="now holds floats"):
                packed.weight.data += 1e-4
        plain, indices = with_its_values(packed, plain), torch.randint(0, 9, (900,)) ** 3
        indices[:4], offsets = 5, torch.tensor([0, 0, 3, 4, 90, 90, 700, 900])
        factors = [torch.randn(900)] * (mode == "sum")
        for given in (
            (indices, offsets),
            (indices.int(), offsets.int(), *factors),
            (indices.view(30, 30).T, None, *(factor.view(30, 30) for factor in factors)),
        ):
            expected = plain(*given)
            for records in (False, True):
                with torch.set_grad_enabled(records):
                    torch.testing.assert_close(packed(*given), expected, atol=2e-4, rtol=1e-5)
        packed.requires_grad_(False)
        assert names_in(packed, indices, offsets) == ["packed_embedding_bag"]


def test_a_bags_factors_learn_and_bad_bags_are_refused():
    packed = myops.pack(nn.EmbeddingBag(ROWS, 16, mode="sum"), "int8").requires_grad_(False)
    indices, offsets = torch.tensor([7, 8, 9]), torch.tensor([0, 2])
    packed(indices, offsets, factors := torch.ones(3, requires_grad=True)).sum().backward()
    torch.testing.assert_close(factors.grad, packed.weight.unpack()[indices].sum(1))
    for message, given in [
        ("index 1007 is out of range", (indices + ROWS, offsets)),
        ("index -3 is out of range", (indices - 10, offsets)),
        ("offsets must start at 0", (indices, offsets + 1)),
        ("offsets must start at 0", (indices, offsets * 2)),
        ("offsets must start at 0", (indices, torch.tensor([0, 2, 1]))),
        ("per_sample_weights must be Float", (indices, offsets, torch.ones(3).double())),
    ]:
        with pytest.raises((RuntimeError, IndexError), match=f"embedding_bag: {message}"):
            packed(*given)


def test_nested_indices_and_vmap():
    table, bag = (myops.pack(kind(ROWS, 16), "int8") for kind in (nn.Embedding, nn.EmbeddingBag))
    indices = torch.randint(ROWS, (2, 3, 4))
    nested = torch.nested.nested_tensor([indices[0, 0], indices[1, 1, :2]], layout=torch.jagged)
    with torch.no_grad():
        assert torch.equal(table(nested).values(), table(nested.values()))
        torch.testing.assert_close(torch.vmap(bag)(indices), torch.stack([*map(bag, indices)]))


def test_a_table_is_saved_trained_and_tied_like_any_weight():
    plain, tokens = nn.Embedding(ROWS, 40), torch.arange(9) * 99
    packed = myops.pack(copy.deepcopy(plain), "int8")
    with torch.device("meta"):
        empty = myops.pack(nn.Embedding(ROWS, 40), "int8")
    empty.load_state_dict(packed.state_dict(), assign=True)
    from_floats = myops.pack(nn.Embedding(ROWS, 40), "int8")
    from_floats.load_state_dict(plain.state_dict())
    for other in (empty, from_floats, pickle.loads(pickle.dumps(packed))):
        assert other.weight.matrix.is_table and torch.equal(other(tokens), packed(tokens))
    with pytest.raises(RuntimeError, match="cannot train Embedding"):
        packed(tokens).sum().backward()
    x, head = torch.randn(3, 40), nn.Linear(40, ROWS, bias=False)
    head.weight = packed.weight
    torch.testing.assert_close(head(x), x @ packed.weight.unpack().T)


class Recommender(nn.Module):
    def __init__(self):
        super().__init__()
        self.user, self.items = nn.Embedding(ROWS, 32), nn.EmbeddingBag(ROWS, 32)
        self.score = nn.Linear(32, 16)

    def forward(self, user, items):
        return self.score(self.user(user) * self.items(items))


@pytest.mark.slow
def test_optimize_and_compile():
    model = Recommender().eval()
    fast, packed = myops.optimize(model, "int8"), myops.pack(model, "int8").requires_grad_(False)
    compiled = torch.compile(packed, backend="myops", fullgraph=True)
    for batch in (4, 4, 4, 4, 1, 70):
        given = torch.randint(ROWS, (batch,)), torch.randint(ROWS, (batch, 5))
        with natively():
            assert torch.equal(fast(*given), packed(*given))
    assert torch.equal(compiled(*given), packed(*given))
    with pytest.raises((RuntimeError, IndexError), match="out of range"):  # in a replay
        fast(torch.full((4,), ROWS), given[1][:4])
