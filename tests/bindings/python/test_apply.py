"""polyrope.transformers.apply on tiny random models, against transformers' own rotation."""

import copy
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polyrope as pr
import pytest

REASON = "PyTorch and transformers are large downloads: install them to run these"
torch = pytest.importorskip("torch", reason=REASON)
transformers = pytest.importorskip("transformers", reason=REASON)

from polyrope.transformers import apply

DATA = Path(__file__).parents[2] / "data/vlm"
FAMILIES = ["qwen2_vl", "qwen2_5_vl", "qwen3_vl", "idefics3", "llama"]
GREEDY = {"max_new_tokens": 4, "do_sample": False, "return_dict_in_generate": True, "output_logits": True}


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def load(family, **changes):
    if family != "llama":
        return transformers.AutoModelForImageTextToText.from_pretrained(DATA / family, dtype=torch.float32)
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(DATA / family, initializer_range=0.3, **changes)
    return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32).eval()


def prompts(family):
    """Two rows of segments, as (kind, steps, rows, columns), with text as (0, tokens, 1, 1)."""
    text = [(0, tokens, 1, 1) for tokens in range(10)]
    if family == "llama":
        return [[text[9]], [text[4]]]
    if family == "idefics3":
        return [[text[2], (1, 1, 2, 2), text[1], (1, 1, 2, 2), text[3]], [text[1], (1, 1, 2, 2), text[2]]]
    clip = [(2, 1, 3, 2), text[2]] * 3 if family == "qwen3_vl" else [(2, 3, 3, 2), text[2]]
    return [[text[2], (1, 1, 2, 5), text[1], *clip], [text[3], (1, 1, 4, 3), text[2]]]


def inputs_of(family, config, rows=None):
    """A batch that is padded on the left."""
    rows = rows or prompts(family)
    noise = torch.Generator().manual_seed(1)
    kinds = [[kind for kind, *sides in row for _ in range(np.prod(sides))] for row in rows]
    kinds = torch.tensor([[-1] * (max(map(len, kinds)) - len(row)) + row for row in kinds])
    ids = torch.randint(3, 99, kinds.shape, generator=noise)
    inputs = {"input_ids": ids, "attention_mask": (kinds >= 0).long()}
    if family == "llama":
        return inputs
    ids[kinds == 1] = config.image_token_id
    if family == "idefics3":
        tiles = torch.tensor([sum(kind for kind, *_ in row) for row in rows])
        pixels = torch.randn(len(rows), 2, 3, 24, 24, generator=noise)
        return inputs | {"pixel_values": pixels * (torch.arange(2) < tiles[:, None])[..., None, None, None]}
    ids[kinds == 2] = config.video_token_id
    vision = config.vision_config
    patch = 3 * vision.temporal_patch_size * vision.patch_size**2
    grids = torch.tensor([sides for row in rows for kind, *sides in row if kind == 1]) * torch.tensor([1, 2, 2])
    inputs |= {"mm_token_type_ids": kinds.clamp(min=0), "image_grid_thw": grids}
    inputs["pixel_values"] = torch.randn(grids.prod(1).sum(), patch, generator=noise)
    if (kinds == 2).any():
        inputs |= {
            "video_grid_thw": torch.tensor([[3, 6, 4]]),
            "pixel_values_videos": torch.randn(72, patch, generator=noise),
        }
    return inputs | (
        {"second_per_grid_ts": torch.tensor([1.5])} if family == "qwen2_5_vl" and (kinds == 2).any() else {}
    )


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


def design(model, name):
    return pr.Convention.load(name).with_head_dim(pr.Convention.load(model.config).head_dim)


def fast_design(model, name):
    """With a base at which every pair of so narrow a head matters."""
    settings = json.loads(design(model, name).to_json())
    settings["rotary"]["base"] = 5
    return pr.Convention.from_json(json.dumps(settings))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_models_own_convention_changes_no_logit(family):
    model = load(family)
    inputs = inputs_of(family, model.config)

    def results():
        return [
            model(**inputs).logits[inputs["attention_mask"] == 1],
            model.generate(**inputs, **GREEDY).logits,
            model.generate(**inputs, **GREEDY, num_beams=2).logits,
            model.generate(**inputs, **GREEDY, cache_implementation="static").logits,
        ]

    expected = results()
    apply(model, design(model, "qwen3-vl"))  # which the next call replaces
    apply(model, pr.Convention.load(model.config))
    assert_close(results(), expected)


class ByHand(torch.nn.Module):
    """A rotary_emb for one prompt, whose coordinates come straight from a Sequence."""

    def __init__(self, convention, row):
        super().__init__()
        sequence = pr.Sequence(convention)
        for kind, steps, rows, columns in row:
            grid = pr.Grid(steps=steps, rows=rows, columns=columns)
            sequence.add([pr.text(steps), pr.image(grid), pr.video(grid, 1.5)][kind])
        self.angles = torch.tensor(sequence.coordinates @ convention.table().frequencies).tile(1, 1, 2)

    def forward(self, *_, **__):
        return self.angles.cos().float(), self.angles.sin().float()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("name", ["videorope", "v2pe", "vrope", "mrope-interleave"])
def test_another_design_gives_its_coordinates_to_forward_and_to_generate(family, name):
    model = load(family)
    row = prompts(family)[0]
    convention = fast_design(model, name)
    inputs = inputs_of(family, model.config)
    stock = model(**inputs).logits[0]
    by_hand = copy.deepcopy(model)
    apply(model, convention)
    by_hand.get_decoder().rotary_emb = ByHand(convention, row)
    found = model(**inputs).logits[0]
    assert_close(found, by_hand(**inputs).logits[0])
    assert (found - stock).abs().max() > 0.01

    answer = model.generate(
        **inputs, **GREEDY, suppress_tokens=list(range(256, model.config.get_text_config().vocab_size))
    )
    by_hand.get_decoder().rotary_emb = ByHand(convention, [*row, (0, 4, 1, 1)])
    assert_close(torch.stack(answer.logits, 1)[0], by_hand(**extended(inputs, answer.sequences)).logits[0, -5:-1])


def extended(inputs, ids):
    """The same inputs with text after them."""
    added = ids.shape[1] - inputs["input_ids"].shape[1]
    padded = {
        name: torch.nn.functional.pad(inputs[name], (0, added), value=value)
        for name, value in [("attention_mask", 1), ("mm_token_type_ids", 0)]
        if name in inputs
    }
    return inputs | padded | {"input_ids": ids}


@pytest.mark.parametrize("family", ["qwen2_vl", "idefics3"])
def test_each_cache_remembers_where_its_own_text_goes(family):
    model = load(family)
    apply(model, fast_design(model, "videorope"))
    # SmolVLM's forward() counts padding and its generate() does not, so there the two cannot share a padded cache.
    inputs = inputs_of(family, model.config, None if family == "qwen2_vl" else prompts(family)[:1] * 2)
    longer = extended(inputs, torch.cat([inputs["input_ids"], torch.tensor([[5, 6, 7], [8, 9, 10]])], 1))
    expected = model(**longer).logits[:, -3:]
    cache = model(**inputs, use_cache=True).cache
    model(input_ids=torch.tensor([[1, 2]]), use_cache=True)  # another conversation

    text = {name: longer[name] for name in ["input_ids", "attention_mask"]}
    assert_close(model.generate(**text, cache=copy.deepcopy(cache), **GREEDY).logits[0], expected[:, -1])
    assert_close(model(**text | {"input_ids": text["input_ids"][:, -3:]}, cache=cache).logits, expected)

    cache.crop(1 - cache.get_seq_length())  # to before the images
    rest = {name: inputs[name][:, 1:] for name in ["input_ids", "mm_token_type_ids"] if name in inputs}
    assert_close(model(**inputs | rest, cache=cache).logits[:, -1], model(**inputs).logits[:, -1])


def test_packed_sequences_each_start_again():
    model = load("qwen2_vl")
    apply(model, fast_design(model, "mrope-interleave"))
    row = prompts("qwen2_vl")[1]
    inputs = inputs_of("qwen2_vl", model.config, [row, row])
    expected = model(**inputs).logits
    packed = inputs | {name: inputs[name].view(1, -1) for name in ["input_ids", "mm_token_type_ids"]}
    del packed["attention_mask"]
    positions = torch.arange(17).tile(4, 1, 2)
    assert_close(model(**packed, position_ids=positions, use_cache=False).logits.view(expected.shape), expected)


def test_training_moves_the_frequencies_and_the_model_can_be_saved(tmp_path):
    model = load("qwen3_vl").train()
    model.activation_checkpointing_enable()
    rotary = apply(model, fast_design(model, "videorope"), learn=True)
    inputs = inputs_of("qwen3_vl", model.config)
    before = rotary.frequencies
    with torch.enable_grad():
        model(**inputs, labels=inputs["input_ids"]).loss.backward()
    torch.optim.Adam(model.parameters(), lr=0.01).step()
    assert ((rotary.frequencies != before) == (before != 0)).all()

    model.save_pretrained(tmp_path)
    again = type(model).from_pretrained(tmp_path)
    apply(again, rotary.convention())
    assert_close(again(**inputs).logits, model.eval()(**inputs).logits)


def test_a_scaling_that_follows_the_length_equals_transformers():
    scaling = {"rope_type": "dynamic", "factor": 4.0, "rope_theta": 100.0}
    model = load("llama", rope_parameters=scaling, max_position_embeddings=8)
    ids = torch.arange(3, 33)[None]
    expected = model(ids).logits
    apply(model, pr.Convention.load(model.config))
    assert_close(model(ids).logits, expected)
    assert_close(model.lm_head(model.model(ids).last_hidden_state), expected)


def test_what_transformers_cannot_follow_is_refused_and_changes_nothing():
    model = load("qwen2_vl")
    inputs = inputs_of("qwen2_vl", model.config)
    expected = model(**inputs).logits
    own = json.loads(pr.Convention.load(model.config).to_json())
    for convention, reason in [
        (pr.Convention.load("videorope"), "with_head_dim"),
        (design(model, "mhrope"), "a table for each head"),
        (design(model, "gpt-j"), "pairs channels"),
        (design(model, "gemma3"), "one rotary table"),
        (pr.Convention.load("rope-mixed"), "vision encoder's"),
        ("videorope", "use Convention.load"),
        (design(model, "ministral3"), "query_gain"),
        (pr.Convention.from_json(json.dumps(own | {"score_gain": 2})), "score_gain"),
        (pr.Convention.from_json(json.dumps(own | {"score_cap": 30})), "score_cap"),
    ]:
        with pytest.raises(pr.Error, match=reason):
            apply(model, convention)
    assert_close(model(**inputs).logits, expected)

    apply(model, design(model, "videorope"))
    with pytest.raises(pr.Error, match="does not match the grids"):
        model(**inputs | {"image_grid_thw": inputs["image_grid_thw"].flip(0)})


class Wrapper(torch.nn.Module):
    """As PEFT's models do, it calls what it wraps base_model, and looks there for what it lacks."""

    def __init__(self, model):
        super().__init__()
        self.base_model = model

    def __getattr__(self, name):
        return super().__getattr__(name) if name == "base_model" else getattr(self.base_model, name)


@pytest.mark.parametrize("family", ["qwen3_vl", "idefics3"])
def test_a_wrapped_or_copied_model_has_the_design(family):
    model, wrapped = load(family), Wrapper(load(family))
    inputs = inputs_of(family, model.config)
    for each in (model, wrapped):
        apply(each, fast_design(model, "videorope"))
    expected = model.generate(**inputs, **GREEDY).logits
    assert_close(wrapped.generate(**inputs, **GREEDY).logits, expected)
    assert_close(copy.deepcopy(model).generate(**inputs, **GREEDY, prefill_chunk_size=5).logits, expected)


def test_images_that_arrive_without_their_grids_are_not_placed_as_text():
    whole, base, decoder = (load("qwen3_vl") for _ in range(3))
    inputs = inputs_of("qwen3_vl", whole.config, prompts("qwen3_vl")[1:])
    for part in (whole, base.base_model, decoder.get_decoder()):
        apply(part, fast_design(whole, "videorope"))
    for call in [
        lambda: whole.generate(**inputs, **GREEDY, position_ids=torch.arange(17)[None]),
        lambda: whole.base_model.forward(**inputs),  # which runs no hooks
        lambda: base.generate(**inputs, **GREEDY),
        lambda: decoder(**inputs),
    ]:
        with pytest.raises(pr.Error, match="without their grids"):
            call()


def test_tiles_that_pass_the_hook_by_are_refused_unless_they_go_where_text_would():
    whole, decoder = load("idefics3"), load("idefics3")
    inputs = inputs_of("idefics3", whole.config)
    expected = decoder(**inputs).logits
    apply(decoder.get_decoder(), pr.Convention.load(decoder.config))
    assert_close(decoder(**inputs).logits, expected)
    for part in (whole, decoder.get_decoder()):
        apply(part, fast_design(whole, "videorope"))
    for call in [lambda: whole.base_model.forward(**inputs), lambda: decoder(**inputs)]:
        with pytest.raises(pr.Error, match="without their grids"):
            call()


def test_a_config_object_gives_what_its_file_gives():
    config = transformers.AutoConfig.from_pretrained(DATA / "qwen3_vl")
    for tower in [pr.Tower.LANGUAGE, pr.Tower.VISION]:
        assert hash(pr.Convention.load(config, tower=tower)) == hash(pr.Convention.load(DATA / "qwen3_vl", tower=tower))


def test_a_hub_id_is_read_through_the_hubs_cache(tmp_path):
    repository, commit = tmp_path / "models--some--model", "1" * 40
    (repository / "snapshots").mkdir(parents=True)
    (repository / "snapshots" / commit).symlink_to(DATA / "qwen3_vl")
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    program = "import polyrope as pr; print(pr.Convention.load('some/model').to_json()); pr.Convention.load('no/model')"
    offline = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    result = subprocess.run([sys.executable, "-c", program], env=offline, capture_output=True, text=True, check=False)
    assert pr.Convention.from_json(result.stdout) == pr.Convention.load(DATA / "qwen3_vl")
    assert '"no/model" is not a file or a folder, and as a Hugging Face id' in result.stderr
