"""Records what the `tokenizers` library makes of some texts under each released form of a tokenizer.json.

A form is a JSON merge patch on a small trained tokenizer: fallback.json, which this writes, or make_data.py's.
Run it from the repository's root: python -m tests.modalities.text.make_forms
"""

import json
import random
from typing import Any

import tokenizers
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

from tests.modalities.text.make_data import DATA, TEXTS, WORDS, random_texts

Json = dict[str, Any]

SPACE = "\u2581"
REPLACE = {"type": "Replace", "pattern": {"String": " "}, "content": SPACE}
DECODERS = [
    {"type": "Replace", "pattern": {"String": SPACE}, "content": " "},
    {"type": "ByteFallback"},
    {"type": "Fuse"},
]
STRIPPING = {"decoders": [*DECODERS, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]}


def metaspace(**options: object) -> Json:
    return {"pre_tokenizer": {"type": "Metaspace", "replacement": SPACE, **options}, "decoder": STRIPPING}


def split_by(pattern: str) -> Json:
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False}
    return {"pre_tokenizer": {"pretokenizers": [split, byte_level]}}


FORMS: dict[str, tuple[str, Json]] = {
    "paddleocr_vl": ("fallback", {"normalizer": REPLACE}),
    "llama2": (
        "fallback",
        {
            "normalizer": {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": SPACE}, REPLACE]},
            "decoder": STRIPPING,
        },
    ),
    "gemma": (
        "fallback",
        {
            "normalizer": REPLACE,
            "pre_tokenizer": {
                "type": "Split",
                "pattern": {"String": " "},
                "behavior": "MergedWithPrevious",
                "invert": False,
            },
        },
    ),
    **{
        f"mistral {scheme}{' split' * split}": ("fallback", metaspace(prepend_scheme=scheme, split=split))
        for scheme in ["always", "first", "never"]
        for split in [False, True]
    },
    "older metaspace": ("fallback", metaspace(add_prefix_space=True)),
    "qwen3_5": (
        "qwen",
        split_by(
            r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*"
            r"|\s*[\r\n]+|\s+(?!\S)|\s+"
        ),
    ),
    "glm_ocr": ("llama", split_by(WORDS.replace("DIGITS", r"\p{N}{1,3}"))),
}
PIECES = [
    " ",
    "  ",
    "\n",
    *"aeth.7é猫🐈ж𓀀",
    SPACE,
    " the",
    "cat",
    "\u0301",
    "<s>",
    "</s>",
    "<think>",
    "<raw>",
    "<0x41>",
]


def form_texts(count: int) -> list[str]:
    rng = random.Random(2)
    chosen = ["the cat", "  the  cat ", "<s>the</s> cat<raw>a <think> e\u0301\u0301 猫𓀀\n"]
    return chosen + ["".join(rng.choices(PIECES, k=rng.randint(1, 10))) for _ in range(count)]


def train_fallback(texts: list[str], size: int) -> Json:
    """A SentencePiece vocabulary. Its merges may cross spaces, and it lacks most characters."""
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(split=False)
    special = ["<unk>", "<s>", "</s>"]
    first = special + [f"<0x{byte:02X}>" for byte in range(256)]
    tokenizer.train_from_iterator(
        texts, trainers.BpeTrainer(vocab_size=size, special_tokens=first, show_progress=False)
    )
    tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    tokenizer.add_tokens([tokenizers.AddedToken("<think>"), tokenizers.AddedToken("<raw>", normalized=False)])
    file: Json = json.loads(tokenizer.to_str())
    del file["added_tokens"][len(special) : len(first)]
    return file | {"pre_tokenizer": None, "decoder": {"type": "Sequence", "decoders": DECODERS}}


def patched(file: Any, patch: Any) -> Any:
    if not isinstance(file, dict) or not isinstance(patch, dict):
        return patch
    return file | {key: patched(file.get(key), value) for key, value in patch.items()}


def record(tokenizer: Tokenizer, text: str) -> Json:
    tokenizer.encode_special_tokens = True
    as_text = tokenizer.encode(text, add_special_tokens=False).ids
    tokenizer.encode_special_tokens = False
    as_markup = tokenizer.encode(text, add_special_tokens=False).ids
    return {"as_text": as_text, "as_markup": as_markup, "decoded": tokenizer.decode(as_markup, False)}


def main() -> None:
    corpus = [text for text in TEXTS + random_texts(50) if text.isascii() or "猫" in text]
    fallback = train_fallback([text.replace("\n", "").replace("🐈", "") for text in corpus], 380)
    (DATA / "fallback.json").write_text(json.dumps(fallback, ensure_ascii=False, separators=(",", ":")), "utf-8")
    texts = form_texts(5)
    forms = {}
    for name, (base, patch) in FORMS.items():
        file = patched(json.loads((DATA / f"{base}.json").read_bytes()), patch)
        tokenizer = Tokenizer.from_str(json.dumps(file))
        forms[name] = {"base": base, "patch": patch, "cases": [record(tokenizer, text) for text in texts]}
    expected = {"made_with": f"tokenizers {tokenizers.__version__}", "texts": texts, "forms": forms}
    (DATA / "forms.json").write_text(json.dumps(expected, ensure_ascii=False, separators=(",", ":")), "utf-8")


if __name__ == "__main__":
    main()
