"""One of two ranks that pack their shards: python -m packing.shard_worker RANK FOLDER"""

import copy
import os
import sys
import warnings

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as checkpoint
import transformers
from optimized import names_in
from packed_models import FORMATS, formats_in, packed_names, table_format
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Replicate
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

import myops

TOKENS = torch.arange(10).view(2, 5) * 111
TOLERANCES = {None: 1e-5, "int16": 3e-4, "int8": 0.02, "int4": 0.15}


def make():
    """The ranks' shards of the table differ in size."""
    layers = nn.Embedding(1001, 64), nn.Linear(64, 200), nn.GELU(), nn.Linear(200, 48)
    return nn.Sequential(*layers).eval()


def sharded(model, mesh):
    table = RowwiseParallel(input_layouts=Replicate())
    plan = {"0": table, "1": ColwiseParallel(), "3": RowwiseParallel()}
    return parallelize_module(copy.deepcopy(model), mesh, plan)


def error(got, expected):
    return float((got - expected).detach().norm() / expected.detach().norm())


def shards_are_packed(mesh, weights):
    plain = make()
    model = myops.pack(sharded(plain, mesh), weights)
    assert [*formats_in(model).values()] == [table_format(weights)] * bool(weights) + [
        weights or "float32"
    ] * 2
    share = {None: 0.52, "int16": 0.29}.get(weights, 0.16)
    assert myops.describe(model).bytes < share * myops.describe(plain).bytes
    for mode in (torch.no_grad, torch.enable_grad):
        with mode():
            assert error(model(TOKENS), plain(TOKENS)) < TOLERANCES[weights]
    with pytest.raises(RuntimeError, match="cannot train 3"):
        model(TOKENS).sum().backward()
    model.requires_grad_(False)
    x = torch.randn(7, 64, requires_grad=True)

    def gradient(side):
        return torch.autograd.grad(side[1:](x).square().sum(), x)[0]

    assert error(gradient(model), gradient(plain)) < 2 * TOLERANCES[weights]
    names = {*names_in(gradient, model)}
    assert {"packed_linear", "packed_linear_backward"} <= names and "unpack_weight" not in names
    with warnings.catch_warnings(action="ignore"):  # it may run eagerly
        assert error(myops.optimize(model)(TOKENS), model(TOKENS)) < 1e-5
        fast = myops.optimize(sharded(plain, mesh), weights)
        assert formats_in(fast) == formats_in(model) and error(fast(TOKENS), model(TOKENS)) < 1e-5


def shards_are_saved(mesh, weights):
    plain, folder = make(), f"{sys.argv[2]}/{weights}"
    model = myops.pack(sharded(plain, mesh), weights)
    copies = [myops.pack(sharded(make(), mesh), weights) for _ in range(3)]
    copies[0].load_state_dict(model.state_dict())
    copies[1].load_state_dict(sharded(plain, mesh).state_dict())
    checkpoint.save(model.state_dict(), checkpoint_id=folder)
    checkpoint.load(state := copies[2].state_dict(), checkpoint_id=folder)
    copies[2].load_state_dict(state)
    for other in (*copies, copy.deepcopy(model)):
        assert formats_in(other) == formats_in(model) and torch.equal(other(TOKENS), model(TOKENS))
    assert error(model[1].weight.full_tensor(), plain[1].weight) < TOLERANCES[weights]


def transformers_shards_as_it_quantizes():
    sizes = {"hidden_size": 128, "intermediate_size": 128, "num_attention_heads": 2}
    config = transformers.LlamaConfig(num_hidden_layers=1, vocab_size=1000, **sizes)
    plain, folder = transformers.LlamaForCausalLM(config), f"{sys.argv[2]}/llama"
    plain.save_pretrained(folder)
    myops.pack(copy.deepcopy(plain), "int8").save_pretrained(f"{folder}8")
    dist.barrier()

    def load(path, **options):
        options["distributed_config"] = transformers.distributed.DistributedConfig(tp_size=2)
        return transformers.AutoModelForCausalLM.from_pretrained(path, **options)

    model = load(folder, quantization_config=myops.QuantizationConfig("int8"))
    assert {*formats_in(model).values()} == {"int8"}
    assert myops.describe(model).bytes < 0.2 * myops.describe(plain).bytes
    assert error(model(TOKENS).logits, plain(TOKENS).logits) < 0.03
    with pytest.warns(UserWarning, match="dequantized values are saved"):
        model.save_pretrained(f"{folder}0")
    dist.barrier()
    assert not formats_in(model.dequantize())
    assert error(load(f"{folder}0")(TOKENS).logits, model(TOKENS).logits) < 1e-5
    with pytest.raises(ValueError, match="cannot be split into shards"):
        load(f"{folder}8")


def fsdp_is_left_alone(mesh):
    with pytest.warns(UserWarning, match="FSDP manages the weight"):
        assert not packed_names(myops.pack(fully_shard(nn.Linear(64, 64), mesh=mesh)))


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    os.environ.update(RANK=sys.argv[1], LOCAL_RANK=sys.argv[1], WORLD_SIZE="2")  # as torchrun does
    store = f"file://{sys.argv[2]}/store"
    dist.init_process_group("gloo", store, rank=int(sys.argv[1]), world_size=2)
    two = init_device_mesh("cpu", (2,))
    for format in FORMATS:
        shards_are_packed(two, format)
        shards_are_saved(two, format)
    fsdp_is_left_alone(two)
    transformers_shards_as_it_quantizes()
    dist.barrier()
    dist.destroy_process_group()
