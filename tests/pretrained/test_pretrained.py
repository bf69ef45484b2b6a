"""Packed and quantized models in transformers, sentence-transformers, peft and accelerate."""

import copy
import pickle
import warnings

import pytest
import support
import torch
import transformers
from packed_models import assert_close, formats_in
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForSequenceClassification

import myops

SIZES = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "vocab_size": 1000,  # from which an embedding is quantized
}
TOKENS = torch.arange(12).view(2, 6) + 5
TEXT, IMAGE = {"input_ids": TOKENS}, {"pixel_values": torch.linspace(-1, 1, 768).view(1, 3, 16, 16)}

# transformers renames ViT's keys, joins Mixtral's, and splits those of Nomic's BERT.
MODELS = {
    "bert": ("AutoModelForMaskedLM", SIZES, TEXT),
    "llama": ("AutoModelForCausalLM", SIZES | {"tie_word_embeddings": True}, TEXT),
    "gpt2": ("AutoModelForCausalLM", SIZES, TEXT),
    "mixtral": ("AutoModelForCausalLM", SIZES | {"num_key_value_heads": 1}, TEXT),
    "nomic_bert": ("AutoModel", SIZES | {"pad_token_id": 0}, TEXT),
    "vit": ("AutoModelForImageClassification", SIZES | {"image_size": 16, "patch_size": 8}, IMAGE),
    "t5": (
        "AutoModelForSeq2SeqLM",
        {"d_model": 64, "d_ff": 96, "num_layers": 1, "num_heads": 1, "vocab_size": 1000},
        TEXT | {"decoder_input_ids": TOKENS},
    ),
}


def make(name, **options):
    kind, sizes, _ = MODELS[name]
    config = transformers.AutoConfig.for_model(name, **sizes)
    return getattr(transformers, kind).from_config(config, **options).eval()


def output(model, inputs=TEXT):
    with torch.no_grad():
        return model(**inputs)[0]


def assert_same_model(got, expected, inputs=TEXT):
    assert formats_in(got) == formats_in(expected)
    assert torch.equal(output(got, inputs), output(expected, inputs))


@pytest.mark.parametrize(
    "name, weights, dtype",
    [(name, "int8", torch.float32) for name in MODELS]
    + [("llama", "int4", torch.bfloat16), ("t5", "int4", torch.float16)],
    ids=str,
)
def test_each_way_gives_the_same_bits(name, weights, dtype, tmp_path):
    model, inputs = make(name), MODELS[name][2]
    model.save_pretrained(tmp_path)
    load, config = type(model).from_pretrained, myops.QuantizationConfig(weights)
    packed = myops.pack(load(tmp_path, dtype=dtype), weights)
    assert weights in formats_in(packed).values()
    on_load = load(tmp_path, dtype=dtype, quantization_config=config)
    assert_same_model(on_load, packed, inputs)
    packed.save_pretrained(tmp_path)  # over the files that both have mapped
    assert not hasattr(packed.config, "quantization_config")
    first, report = load(tmp_path, output_loading_info=True)
    assert not any(report.values())
    on_load.save_pretrained(tmp_path / "on_load", max_shard_size="30KB")
    first.save_pretrained(tmp_path)
    for model in (
        first,
        load(tmp_path / "on_load"),
        load(tmp_path),
        pickle.loads(pickle.dumps(first)),
    ):
        assert_same_model(model, packed, inputs)


@pytest.mark.parametrize(
    "pack",
    [
        lambda model: myops.pack(model.lm_head, "int8"),
        lambda model: myops.pack(model.model.layers[1], "int4"),
        lambda model: myops.pack(model, "int8", exclude=["lm_head", "*.0.mlp"]),
        lambda model: myops.pack(myops.pack(model, "int4", exclude="mlp"), "int8", "self_attn"),
        lambda model: myops.pack(model, "int8").model.layers[0].mlp.up_proj.weight.data.mul_(1.001),
    ],
)
def test_a_model_that_is_quantized_in_part(pack, tmp_path):
    pack(model := make("llama"))
    model.save_pretrained(tmp_path)
    loaded = AutoModelForCausalLM.from_pretrained(tmp_path)
    assert_same_model(loaded, model)
    assert loaded.lm_head.weight is loaded.model.embed_tokens.weight
    assert torch.equal(output(AutoModel.from_pretrained(tmp_path)), output(model.model))


@pytest.mark.parametrize("quantizes_on_load", [False, True])
def test_a_new_head_stays_trainable(quantizes_on_load, tmp_path):
    model = make("bert")
    (model if quantizes_on_load else myops.pack(model, "int8")).save_pretrained(tmp_path)
    options = {"quantization_config": myops.QuantizationConfig()} if quantizes_on_load else {}
    loaded = AutoModelForSequenceClassification.from_pretrained(tmp_path, **options)
    assert set(formats_in(loaded).values()) == {"int8"}
    loaded.bert.requires_grad_(False).pooler.requires_grad_()
    loaded(TOKENS).logits.sum().backward()
    assert loaded.classifier.weight.grad.any() and loaded.bert.pooler.dense.weight.grad.any()


def test_a_quantized_head_is_replaced(tmp_path):
    config = transformers.BertConfig(**SIZES, num_labels=20)
    model = transformers.BertForSequenceClassification(config)
    myops.pack(model, "int8").save_pretrained(tmp_path)
    loaded = model.from_pretrained(tmp_path, num_labels=3, ignore_mismatched_sizes=True)
    assert formats_in(model).keys() - formats_in(loaded).keys() == {"classifier.weight"}
    assert loaded(TOKENS).logits.shape == (2, 3)


def test_a_tower_of_a_quantized_model(tmp_path):
    sizes = {"text_config": SIZES, "vision_config": SIZES | {"image_size": 16, "patch_size": 8}}
    model = myops.pack(transformers.CLIPModel(transformers.CLIPConfig(**sizes)).eval(), "int8")
    model.save_pretrained(tmp_path)
    assert_same_model(transformers.CLIPTextModel.from_pretrained(tmp_path), model.text_model)
    tower = transformers.CLIPVisionModel.from_pretrained(tmp_path)
    assert_same_model(tower, model.vision_model, IMAGE)


def test_a_quantized_models_config_leaves_floats_alone(tmp_path):
    plain = make("mixtral")
    plain.save_pretrained(tmp_path)
    (packed := myops.pack(copy.deepcopy(plain), "int8")).save_pretrained(tmp_path, variant="int8")
    assert_same_model(plain.from_pretrained(tmp_path), plain)
    loaded = plain.from_pretrained(tmp_path, variant="int8")
    assert_same_model(plain.from_pretrained(tmp_path, variant="int8", config=loaded.config), packed)
    fresh = AutoModelForCausalLM.from_config(transformers.AutoConfig.from_pretrained(tmp_path))
    fresh.save_pretrained(tmp_path / "fresh")
    assert "myops" not in (tmp_path / "fresh/config.json").read_text()


def test_a_state_that_the_user_has_made(tmp_path):
    model = myops.pack(make("bert"), "int8")
    with pytest.raises(ValueError, match=r"cannot save .*\.weight: expected a vector of uint8"):
        model.save_pretrained(
            tmp_path, state_dict={k: v.half() for k, v in model.state_dict().items()}
        )
    assert not list(tmp_path.iterdir())
    model.save_pretrained(tmp_path, state_dict=dict(model.named_parameters()))
    assert_same_model(model.from_pretrained(tmp_path), model)


@pytest.mark.slow
def test_without_myops_only_floats_load(tmp_path):
    model = make("vit")
    myops.pack(model).save_pretrained(tmp_path / "packed")
    myops.pack(model, "int8").save_pretrained(tmp_path / "int8")
    loaded = type(model).from_pretrained(tmp_path / "int8")
    loaded.config.save_pretrained(tmp_path / "int8")
    restored = loaded.dequantize()
    restored.save_pretrained(tmp_path / "restored")
    torch.save(output(model, IMAGE), tmp_path / "output.pt")
    support.python(f"""
        import sys, pytest, torch, transformers
        load = transformers.ViTForImageClassification.from_pretrained
        for name in ("packed", "restored"):
            assert not any(load("{tmp_path}/" + name, output_loading_info=True)[1].values())
        with pytest.raises(ValueError, match="import myops"):
            load("{tmp_path}/int8", ignore_mismatched_sizes=True)
        assert "myops" not in sys.modules
        import myops
        logits = load("{tmp_path}/int8")(torch.linspace(-1, 1, 768).view(1, 3, 16, 16)).logits
        assert torch.equal(logits, torch.load("{tmp_path}/output.pt"))
    """)


def test_a_folder_that_does_not_say_it_is_quantized(tmp_path):
    """As format version 1 was first saved. It has a tied weight and a narrow layer."""
    folder, load = (
        support.TESTS / "released/bert_int4",
        transformers.BertForPreTraining.from_pretrained,
    )
    load(folder, quantization_config=myops.QuantizationConfig("int4")).save_pretrained(tmp_path)
    logits = load(tmp_path)(torch.arange(6).view(2, 3))[1]
    assert_close(logits, torch.load(folder.with_suffix(".pt")))


@pytest.mark.slow
def test_importing_myops_imports_none_of_them():
    support.python("""
        import sys, torch, myops
        myops.describe(myops.pack(torch.nn.Linear(64, 64), "int8"))
        assert not {"transformers", "accelerate", "torch._dynamo"} & set(sys.modules)
    """)


def test_bad_input_is_refused_by_name(tmp_path):
    model = make("llama")
    with pytest.raises(ValueError, match='weights must be "int16", "int8" or "int4"'):
        myops.QuantizationConfig("int3")
    model.model.layers[1].mlp.up_proj.weight.data[0, 0] = torch.inf
    model.save_pretrained(tmp_path)
    for options, message in [({"exclude": "haed"}, "names no module"), ({}, "up_proj.*not finite")]:
        with pytest.raises(ValueError, match=message):
            AutoModel.from_pretrained(
                tmp_path, quantization_config=myops.QuantizationConfig(**options)
            )
    myops.pack(make("llama"), "int8").save_pretrained(tmp_path)
    damaged = bytearray((file := tmp_path / "model.safetensors").read_bytes())
    damaged[-100] ^= 1
    file.write_bytes(damaged)
    with pytest.raises(RuntimeError, match=r"cannot load .*v_proj\.weight: .*checksum"):
        AutoModel.from_pretrained(tmp_path)


def with_a_tokenizer(model, path):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "one", "two", "three"]
    transformers.BertTokenizer({word: i for i, word in enumerate(words)}).save_pretrained(path)
    model.save_pretrained(path)
    return str(path)


def test_a_pipeline(tmp_path):
    model = myops.pack(make("bert"), "int8")
    fill = transformers.pipeline("fill-mask", with_a_tokenizer(model, tmp_path), device="cpu")
    assert_same_model(fill.model, model)
    best = output(model, {"input_ids": torch.tensor([[2, 5, 4, 3]])})[0, 2].argmax()
    assert fill("one [MASK]")[0]["token"] == best


def test_sentence_transformers(tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.base.modules import Dense

    path, texts = with_a_tokenizer(make("bert").bert, tmp_path / "floats"), ["one two", "three"]
    config = {"quantization_config": myops.QuantizationConfig("int8")}
    model = myops.pack(SentenceTransformer(path, device="cpu"), "int8")
    expected = model.encode(texts)
    assert (SentenceTransformer(path, model_kwargs=config).encode(texts) == expected).all()
    model.append(Dense(64, 48))
    expected = myops.pack(model, "int8").encode(texts)
    model.save(str(tmp_path / "int8"), create_model_card=False)
    assert (SentenceTransformer(str(tmp_path / "int8")).encode(texts) == expected).all()


def with_adapters(model):
    import peft

    config = peft.LoraConfig(r=32, target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    return peft.get_peft_model(model, config)


@pytest.mark.parametrize("safe_merge", [False, True])
def test_a_light_adapter_is_merged_whole(safe_merge, tmp_path):
    model = with_adapters(myops.pack(make("llama"), "int8"))
    layer = model.base_model.model.model.layers[0].self_attn.q_proj
    layer.lora_B.default.weight.data *= 1e-3
    expected = layer.base_layer.weight + layer.get_delta_weight("default")
    with pytest.warns(UserWarning, match="now holds floats") as caught:
        merged = model.merge_and_unload(safe_merge=safe_merge)
    assert len([own for own in caught if "myops" in str(own.message)]) == 4
    assert torch.equal(merged.model.layers[0].self_attn.q_proj.weight, expected)
    merged.save_pretrained(tmp_path)
    assert_same_model(AutoModelForCausalLM.from_pretrained(tmp_path), merged)


def test_an_adapter_brings_its_quantized_base(tmp_path):
    import peft

    myops.pack(make("mixtral"), "int8").save_pretrained(tmp_path / "base")
    config = peft.LoraConfig(target_modules=["q_proj", "lm_head"], init_lora_weights=False)
    model = peft.get_peft_model(AutoModelForCausalLM.from_pretrained(tmp_path / "base"), config)
    model.save_pretrained(tmp_path / "adapter")
    loaded = AutoModelForCausalLM.from_pretrained(tmp_path / "adapter")
    assert_close(output(loaded), output(model))


def test_pack_leaves_what_peft_trains(tmp_path):
    import peft

    base = make("llama")
    config = peft.LoraConfig(
        target_modules=["q_proj"], modules_to_save=["down_proj"], init_lora_weights=False
    )
    model = peft.get_peft_model(copy.deepcopy(base), config)
    model.add_adapter("later", peft.LoraConfig(target_modules=["v_proj"]))
    packed = myops.pack(copy.deepcopy(model), "int8")
    assert not any("lora" in name or "to_save" in name for name in formats_in(packed))
    assert "int8" in formats_in(packed).values()
    for side in (model, packed):
        side(TOKENS, labels=TOKENS).loss.backward()
    for ours, theirs in zip(packed.parameters(), model.parameters(), strict=True):
        assert ours.requires_grad == theirs.requires_grad
        assert not ours.requires_grad or (ours.grad - theirs.grad).norm() < theirs.grad.norm() / 20
    packed.save_pretrained(tmp_path)
    loaded = peft.PeftModel.from_pretrained(myops.pack(base, "int8", "down_proj"), tmp_path)
    assert_close(output(loaded), output(packed))


@pytest.mark.slow
def test_an_adapter_on_an_embedding_loads_on_any_base(tmp_path):
    import peft

    config = transformers.LlamaConfig(**SIZES)
    base = transformers.LlamaForCausalLM(config).eval()
    quantized = myops.pack(copy.deepcopy(base), "int8")
    config = peft.LoraConfig(target_modules=["embed_tokens"], init_lora_weights=False)
    model = peft.get_peft_model(copy.deepcopy(quantized), config)
    model.save_pretrained(tmp_path)
    assert_same_model(peft.PeftModel.from_pretrained(quantized, tmp_path), model)
    plain = peft.PeftModel.from_pretrained(base, tmp_path)
    assert (output(plain) - output(model)).norm() < 0.02 * output(model).norm()


@pytest.mark.slow
def test_a_static_embedding_is_saved(tmp_path):
    import sentence_transformers
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *map(str, range(1000))]
    tokenizer = transformers.BertTokenizer({word: i for i, word in enumerate(words)})
    modules, texts = [StaticEmbedding(tokenizer, embedding_dim=32)], ["7 800 9", "55"]
    model = myops.pack(sentence_transformers.SentenceTransformer(modules=modules), "int8")
    model.save(str(tmp_path))
    loaded = sentence_transformers.SentenceTransformer(str(tmp_path))
    assert formats_in(loaded) == {"0.embedding.weight": "int8"}
    assert (loaded.encode(texts) == model.encode(texts)).all()


@pytest.mark.slow
def test_frozen_adapters_are_packed_and_name_their_exclude():
    packed = myops.pack(with_adapters(make("llama")).requires_grad_(False), "int8")
    assert {kind for name, kind in formats_in(packed).items() if "lora" in name} == {"float32"}
    packed.set_adapter("default")
    with pytest.raises(RuntimeError, match=r"cannot train .*_proj\.lora_B\.default.*exclude="):
        packed(TOKENS).logits.sum().backward()


@pytest.mark.slow
@pytest.mark.parametrize("weights, saves_bytes", [(None, False), ("int8", False), ("int8", True)])
@pytest.mark.parametrize("name", ["llama", "gpt2"])
def test_accelerates_loaders(name, weights, saves_bytes, tmp_path):
    import accelerate

    plain = make(name)
    packed = myops.pack(copy.deepcopy(plain), weights)
    (packed if saves_bytes else plain).save_pretrained(tmp_path)
    with accelerate.init_empty_weights():
        empty = make(name)
    empty.tie_weights()
    myops.pack(empty, weights)
    loaded = accelerate.load_checkpoint_and_dispatch(empty, str(tmp_path), {"": "cpu"})
    assert_same_model(loaded, packed)
    accelerate.load_checkpoint_in_model(other := myops.pack(make(name), weights), str(tmp_path))
    assert_same_model(other, packed)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "myops")
        offloaded = accelerate.disk_offload(other, tmp_path / "offloaded", torch.device("cpu"))
        for model in (offloaded, offloaded, accelerate.cpu_offload(loaded, torch.device("cpu"))):
            assert_close(output(model), output(packed))


@pytest.mark.slow
@pytest.mark.memory
def test_loading_holds_no_floats(tmp_path):
    sizes = SIZES | {"hidden_size": 1024, "intermediate_size": 2048, "num_hidden_layers": 6}
    model = AutoModel.from_config(transformers.LlamaConfig(**sizes), dtype=torch.bfloat16)
    model.save_pretrained(tmp_path / "floats")
    myops.pack(model, "int8").save_pretrained(tmp_path / "int8")
    myops.pack(make("llama"), "int8").save_pretrained(tmp_path / "small")
    for layer in model.layers[1:]:  # which now have to be packed as they load
        layer.mlp.up_proj.weight.data += 1
    model.save_pretrained(tmp_path / "mixed")
    floats, int8, mixed = (
        (tmp_path / own / "model.safetensors").stat().st_size for own in ("floats", "int8", "mixed")
    )
    support.python(f"""
        import torch, myops
        from transformers import AutoModel

        def growth(folder, **options):
            read = lambda name: int(open("/proc/self/status").read().split(name)[1].split()[0])
            open("/proc/self/clear_refs", "w").write("5")  # which resets the peak
            before = read("VmRSS:")
            AutoModel.from_pretrained("{tmp_path}/" + folder, **options)
            return read("VmHWM:") - before << 10

        growth("small")  # which imports much
        assert growth("int8") < 1.3 * {int8} and growth("mixed") < 1.3 * {mixed}
        config, largest = myops.QuantizationConfig("int8"), 1024 * 2048 * 4
        limit = {floats} + {int8} + 2 * largest
        assert growth("floats", quantization_config=config, dtype=torch.float32) < limit
    """)
