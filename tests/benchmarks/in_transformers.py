"""Times a transformers model on polyrope's attention beside SDPA, and compares their greedy tokens.

By default the model has two vision encoder layers and two decoder layers of Qwen3-VL-2B's shape, with random weights.
Needs torch, transformers and Pillow.
"""

import argparse
import itertools
import time
from typing import Any

import polyrope as pr
import polyrope.transformers
import torch
import transformers
from PIL import Image
from vlm_checkpoints import QWEN3_IMAGE_PROCESSOR, ROOT, qwen3_vl_2b

QUESTION = "Describe this image in detail."
LATER_TOKENS = 80


def random_qwen(dtype: torch.dtype) -> tuple[Any, dict[str, Any]]:
    """With an image of 1,000 tokens and 20 of text."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(**qwen3_vl_2b(small=True))
    model = transformers.AutoModelForImageTextToText.from_config(config, dtype=dtype).eval()
    image = Image.open(ROOT / "examples/cat.jpg").resize((1280, 800))
    ids = torch.tensor([[config.vision_start_token_id] + [config.image_token_id] * 1000 + list(range(19))])
    inputs = {"input_ids": ids, "mm_token_type_ids": (ids == config.image_token_id).long()}
    return model, inputs | dict(transformers.Qwen2VLImageProcessor(**QWEN3_IMAGE_PROCESSOR)(image, return_tensors="pt"))


def released(name: str, dtype: torch.dtype) -> tuple[Any, dict[str, Any]]:
    """With the cat, or for a text model with the start of the README."""
    content: Any = "Summarise this:\n" + (ROOT / "README.md").read_text(encoding="utf-8")[:3000]
    kind: Any = transformers.AutoModelForCausalLM
    options = {}
    if hasattr(transformers.AutoConfig.from_pretrained(name), "vision_config"):
        content = [
            {"type": "image", "image": Image.open(ROOT / "examples/cat.jpg")},
            {"type": "text", "text": QUESTION},
        ]
        kind = transformers.AutoModelForImageTextToText
        options = {"processor_kwargs": {"do_image_splitting": False}}
    inputs = transformers.AutoProcessor.from_pretrained(name).apply_chat_template(
        [{"role": "user", "content": content}],
        add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt", **options,
    )  # fmt: skip
    return kind.from_pretrained(name, dtype=dtype), dict(inputs)


class Stopwatch:
    """An attention implementation that calls the others in turn, a token each, and adds up the time spent in them."""

    def __init__(self, names: list[str]) -> None:
        self.name, self.seconds = f"timed_{abs(hash(tuple(names)))}", 0.0
        self._turns = itertools.cycle(transformers.AttentionInterface()[name] for name in names)
        self.next_token()
        transformers.AttentionInterface.register(self.name, self)
        transformers.AttentionMaskInterface.register(self.name, transformers.AttentionMaskInterface()[names[0]])

    def next_token(self) -> None:
        self._attend = next(self._turns)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        start = time.perf_counter()
        result = self._attend(*arguments, **options)
        self.seconds += time.perf_counter() - start
        return result


def answer(model: Any, inputs: dict[str, Any], names: list[str], tokens: int) -> tuple[list[int], torch.Tensor]:
    """The tokens; and for each, its milliseconds and attention's share of them."""
    watch = Stopwatch(names)
    model.set_attn_implementation(watch.name)
    marks = [(time.perf_counter(), 0.0)]

    def mark(_ids: object, scores: object) -> object:
        marks.append((time.perf_counter(), watch.seconds))
        watch.next_token()
        return scores

    ids = model.generate(
        **inputs, min_new_tokens=tokens, max_new_tokens=tokens, do_sample=False, logits_processor=[mark]
    )
    return ids[0, -tokens:].tolist(), 1e3 * torch.tensor(marks, dtype=torch.float64).diff(dim=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a released checkpoint's name or folder")
    parser.add_argument("--dtype", default="float32", choices=["float32", "bfloat16"])
    parser.add_argument("--precisions", nargs="+", default=["F32", "BF16"], choices=["F32", "BF16", "INT8"])
    parser.add_argument("--tokens", type=int, default=16)
    parser.add_argument("--runs", type=int, default=2, help="the best of which counts")
    options = parser.parse_args()

    dtype = getattr(torch, options.dtype)
    model, inputs = released(options.model, dtype) if options.model else random_qwen(dtype)
    names = {"SDPA": "sdpa"}
    for precision in options.precisions:
        names[f"polyrope, {precision.lower()}"] = name = f"polyrope_{precision}"
        polyrope.transformers.register(name, precision=pr.Type[precision])
    runs = [[answer(model, inputs, [name], options.tokens) for name in names.values()] for _ in range(options.runs)]
    # Later tokens differ by less than the machine drifts, so the implementations take turns within one answer.
    _, later = answer(model, inputs, list(names.values()), LATER_TOKENS * len(names))

    print(f"{inputs['input_ids'].shape[1]} prompt tokens, {torch.get_num_threads()} threads, milliseconds")
    print("| | First token | in attention | Later token | in attention | Tokens as SDPA's |\n|---|" + "--:|" * 5)
    for turn, (label, answers) in enumerate(zip(names, zip(*runs))):
        first = torch.stack([times[0] for _, times in answers]).amin(0)
        times = [*first.tolist(), *later[len(names) + turn :: len(names)].median(0).values.tolist()]
        same = sum(ours == theirs for ours, theirs in zip(answers[0][0], runs[0][0][0]))
        print(f"| {label} |", *(f"{time:,.{int(time < 100)}f} |" for time in times), f"{same} of {options.tokens} |")


if __name__ == "__main__":
    main()
