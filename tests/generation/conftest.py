import pytest
import torch
from architectures import GROUPED, make

import myops


def _llama(**sizes):
    torch.manual_seed(0)
    sizes = GROUPED | {"max_position_embeddings": 1400, "eos_token_id": 2} | sizes
    return make("llama", "AutoModelForCausalLM", sizes)


@pytest.fixture(scope="session")
def model():
    return _llama()


@pytest.fixture(scope="session")
def fast(model):
    return myops.optimize(model)


@pytest.fixture(scope="session")
def quantized():
    """Large enough for the threads to share its products."""
    return myops.optimize(_llama(hidden_size=256, intermediate_size=704, head_dim=64), "int8")
