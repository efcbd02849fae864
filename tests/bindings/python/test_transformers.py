"""Tiny random models give through polyrope what they give through transformers' own attention."""

import json
from pathlib import Path

import polyrope as pr
import pytest

REASON = "PyTorch and transformers are large downloads: install them to run these"
torch = pytest.importorskip("torch", reason=REASON)
transformers = pytest.importorskip("transformers", reason=REASON)

import polyrope.transformers
from PIL import Image

polyrope.transformers.register()

DATA = Path(__file__).parents[2] / "data/vlm"
CASES = json.loads((DATA / "expected.json").read_text())["cases"]
SMALL = {"vocab_size": 99, "hidden_size": 32, "intermediate_size": 40, "num_hidden_layers": 2, "num_attention_heads": 4}
DECODER = SMALL | {"num_key_value_heads": 2, "initializer_range": 0.3, "pad_token_id": 0, "eos_token_id": None}
IDS = torch.randint(3, 99, (3, 21), generator=torch.Generator().manual_seed(0))
LEFT = (torch.arange(21) >= torch.tensor([[0], [6], [19]])).long()
PADDINGS = {"none": torch.ones_like(LEFT), "left": LEFT, "right": LEFT.flip(1), "holes": LEFT.roll(-1, 1) | (IDS % 2)}


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def model_of(family, attention="polyrope", kind=transformers.AutoModelForCausalLM, **settings):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **settings or DECODER)
    return kind.from_config(config, attn_implementation=attention).eval()


def assert_as_eager(run, family, **settings):
    found, expected = (run(model_of(family, attention, **settings)) for attention in ["polyrope", "eager"])
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


def generate(model, tokens=5, **inputs):
    return model.generate(
        **inputs, max_new_tokens=tokens, do_sample=False, return_dict_in_generate=True, output_logits=True
    )


@pytest.mark.parametrize("family", ["qwen2_vl", "qwen2_5_vl", "qwen3_vl"])
def test_qwen_vl_gives_the_same_tokens_for_two_images_in_a_padded_batch(family):
    images, text = (next(c for c in CASES if (c["family"], c["media"]) == (family, m)) for m in ["images", "none"])
    model = transformers.AutoModelForImageTextToText.from_pretrained(
        DATA / family, attn_implementation="polyrope", dtype=torch.float32
    )
    assert {part._attn_implementation for part in [model.config.text_config, model.config.vision_config]} == {
        "polyrope"
    }
    processor = transformers.Qwen2VLImageProcessorPil(
        **json.loads((DATA / family / "preprocessor_config.json").read_text())
    )
    padding = len(images["prompt_ids"]) - len(text["prompt_ids"])
    ids = torch.tensor([images["prompt_ids"], [0] * padding + text["prompt_ids"]])
    answer = generate(
        model,
        input_ids=ids,
        attention_mask=(torch.arange(ids.shape[1]) >= torch.tensor([[0], [padding]])).long(),
        mm_token_type_ids=(ids == model.config.image_token_id).long(),
        **processor([Image.open(DATA / name) for name in ["wide.png", "tall.png"]], return_tensors="pt"),
    )
    assert answer.sequences[:, -5:].tolist() == [images["ids"], text["ids"]]
    logprobs = torch.stack(answer.logits, 1).log_softmax(-1).amax(-1)
    torch.testing.assert_close(logprobs, torch.tensor([images["logprobs"], text["logprobs"]]), rtol=0, atol=1e-4)


DECODERS = [
    ("llama", DECODER),
    ("mistral", DECODER | {"sliding_window": 8}),
    ("mistral", DECODER | {"sliding_window": 23}),  # which decode passes
    (
        "gemma3_text",
        DECODER | {"head_dim": 16, "sliding_window": 5, "layer_types": ["sliding_attention", "full_attention"]},
    ),
    ("gemma2", DECODER | {"head_dim": 16, "sliding_window": 5, "attn_logit_softcapping": 0.5}),
    ("gpt_oss", DECODER | {"head_dim": 16, "sliding_window": 5, "num_local_experts": 4}),
]


@pytest.mark.parametrize(("family", "settings"), DECODERS)
@pytest.mark.parametrize("padding", ["none", "left"])
@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_decode_follows_the_past_keys(family, settings, padding, cache):
    inputs = {"input_ids": IDS, "attention_mask": PADDINGS[padding], "cache_implementation": cache}
    assert_as_eager(lambda model: generate(model, **inputs).logits, family, **settings)


@pytest.mark.parametrize(("family", "settings"), [*DECODERS[:2], ("bert", SMALL | {"initializer_range": 0.3})])
@pytest.mark.parametrize("padding", PADDINGS)
def test_padding_is_hidden_wherever_it_lies(family, settings, padding):
    mask = PADDINGS[padding]
    assert_as_eager(lambda model: model(IDS, mask)[0][mask.bool()], family, kind=transformers.AutoModel, **settings)


def test_a_chunk_follows_the_past_keys():
    assert_as_eager(lambda model: generate(model, input_ids=IDS, prefill_chunk_size=8).logits, "llama")


def test_cross_attention_takes_more_queries_than_keys():
    settings = {"vocab_size": 99, "d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "init_std": 0.3}
    inputs = {"input_ids": IDS[:, :9], "attention_mask": PADDINGS["right"][:, :9], "decoder_input_ids": IDS}
    assert_as_eager(lambda model: model(**inputs)[0], "bart", kind=transformers.AutoModel, **settings)


@pytest.mark.parametrize("by_boundaries", [False, True])
def test_packed_sequences_stay_apart(by_boundaries):
    model = model_of("llama")
    boundaries = torch.tensor([0, 8, 21])
    packing = (
        {"cu_seq_lens_q": boundaries, "cu_seq_lens_k": boundaries.clone()} if by_boundaries else {"use_cache": False}
    )
    packed = model(IDS[:1], position_ids=torch.tensor([[*range(8), *range(13)]]), **packing).logits
    apart = torch.cat([model(part).logits for part in IDS[:1].split([8, 13], dim=1)], dim=1)
    torch.testing.assert_close(packed, apart, rtol=1e-4, atol=1e-4)


def test_an_additive_mask_of_the_callers_own_is_followed():
    hidden = (IDS[0, :, None] + 2 * IDS[0]) % 3 == 1
    mask = torch.zeros(1, 1, 21, 21).masked_fill(hidden, -torch.inf)
    assert_as_eager(lambda model: model(IDS, mask).logits, "llama")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: model_of("llama", **DECODER, attention_dropout=0.1).train()(IDS), "dropout"),
        (lambda: torch.enable_grad()(model_of("llama"))(IDS), "gradients"),
        (lambda: model_of("llama")(IDS, output_attentions=True), "output_attentions"),
        (lambda: model_of("llama")(IDS, torch.rand(3, 1, 21, 21)), "biases the scores"),
        (lambda: model_of("llama")(IDS, torch.ones(3, 4, 21, 21, dtype=torch.bool)), r"shape \[3, 4, 21, 21\]"),
        (lambda: model_of("llama")(IDS[:1], cu_seq_lens_q=torch.tensor([0, 21])), "cu_seq_lens_q"),
        (lambda: model_of("llama").double()(IDS), "float64"),
        (lambda: model_of("t5", kind=transformers.AutoModel, **SMALL).encoder(IDS), "position_bias"),
        (lambda: model_of("bloom", **SMALL)(IDS), "bloom"),
    ],
)
def test_what_it_cannot_do_is_refused_by_name(call, message):
    with pytest.raises(pr.Error, match=message):
        call()
