"""Packed models in other processes, which have to be able to import their functions."""

import os
import tempfile
import warnings

import torch
from torch import distributed, multiprocessing, nn

import myops


def make(weights):
    return myops.pack(nn.Sequential(nn.Linear(64, 48), nn.Linear(48, 32)), weights)


def private_bytes():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) << 10 for line in status if line.startswith("RssAnon"))


def work(floats, quantized, state, x, expected, queue, meeting):
    torch.set_num_threads(1)
    assert torch.equal(floats(x), expected[0]) and torch.equal(quantized(x), expected[1])
    floats[0].weight.data[0] = 1
    state["1.weight"].mul_(2)
    try:
        quantized[0].weight.data += 1
    except RuntimeError as error:
        assert "weight of 0 is in shared memory" in str(error)
    else:
        raise AssertionError("the other process has missed this write")
    quantized.load_state_dict(make("int8").state_dict())
    expected[1].copy_(quantized(x).detach())

    before, large = private_bytes(), queue.get()
    assert large.weight.is_shared() and large(torch.ones(4096)).shape == (4096,)
    assert private_bytes() - before < 16 << 20, "the 64 MiB were copied"
    broadcast(1, meeting)


def broadcast(rank, meeting):
    distributed.init_process_group("gloo", f"file://{meeting}", rank=rank, world_size=2)
    torch.manual_seed(rank)
    model = make("int8")
    distributed.broadcast(model[0].weight.data, 0)
    distributed.broadcast(model.state_dict()["1.weight"], 0)
    torch.manual_seed(0)
    first = make("int8")
    assert all(torch.equal(ours.weight, own.weight) for ours, own in zip(model, first, strict=True))
    distributed.destroy_process_group()


def forked(model):
    if not (child := os.fork()):
        torch.set_num_threads(1)
        model[0].weight.data[1] = 3
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0 and (model[0].weight[1] == 3).all()


def main():
    warnings.simplefilter("ignore")
    context = multiprocessing.get_context("spawn")
    floats, quantized, x = make(None), make("int8").share_memory(), torch.randn(2, 64)
    assert quantized[0].weight.is_shared() and not floats[0].weight.is_shared()
    expected, before = [floats(x).detach(), quantized(x).detach()], floats[1].weight.unpack()
    with tempfile.TemporaryDirectory() as directory:
        queue, meeting = context.Queue(), f"{directory}/meeting"
        given = floats, quantized, floats.state_dict(), x, expected, queue, meeting
        worker = context.Process(target=work, args=given, daemon=True)
        worker.start()
        queue.put(large := myops.pack(nn.Linear(4096, 4096)).share_memory())
        broadcast(0, meeting)
        worker.join()
    assert worker.exitcode == 0 and large.weight.is_shared()
    assert (floats[0].weight[0] == 1).all() and torch.equal(floats[1].weight, 2 * before)
    assert torch.equal(quantized(x), expected[1])
    forked(make(None).share_memory())
