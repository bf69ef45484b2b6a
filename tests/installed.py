"""What a user does first with an installed package. install.sh runs it outside the checkout."""

import importlib.metadata
import os
import shutil
import sys
import warnings

import torch
import transformers

import myops

assert myops.__file__.startswith(sys.prefix), myops.__file__
release = "torch=={}.{}.*".format(*torch.__version__.split("."))
assert release in importlib.metadata.requires("myops")
has_compiler = sys.argv[1] == "with-compiler"
assert bool(shutil.which(os.environ.get("CXX", "g++"))) == has_compiler

torch.set_grad_enabled(False)
sizes = dict(hidden_size=128, intermediate_size=256, num_hidden_layers=1, num_attention_heads=2)
model = transformers.BertModel(transformers.BertConfig(vocab_size=200, **sizes)).eval()
model.save_pretrained("floats")
tokens = torch.randint(200, (2, 9))
right = model(tokens).last_hidden_state


def check(other, tolerance):
    assert (other(tokens).last_hidden_state - right).norm() < tolerance * right.norm()


assert myops.add(tokens, 1).equal(tokens + 1)
with myops.use():
    check(model, 1e-5)
assert myops.stats()["addmm"][0] > 0

config = myops.QuantizationConfig("int8")
transformers.AutoModel.from_pretrained("floats", quantization_config=config).save_pretrained("int8")
quantized = transformers.AutoModel.from_pretrained("int8")
assert "int8" in {entry.format for entry in myops.describe(quantized).entries}
check(quantized, 0.03)

with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    check(myops.optimize(model), 1e-5)
assert any("eagerly" in str(warning.message) for warning in caught) != has_compiler, caught

assert myops.describe(myops.pack(model)).packed_bytes > 0
check(model, 1e-5)
