"""Trains three small tokenizers with the `tokenizers` library and records the ids that it gives some texts."""

import json
import random
from pathlib import Path

import tokenizers
from tokenizers import (
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

DATA = Path(__file__).parents[2] / "data" / "text"
WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
TEXTS = [
    "",
    "The cat sat on the mat, and that's what they'RE saying.",
    "In 2024, 1234567 cats paid $3.50 each: ½ of ٣٤٥.",
    "  two spaces\n\n\tand a tab \r\n   \n end   ",
    "这张图片里有什么？ Что это? ما هذا 🐈‍⬛🐈",
    "cafe\u0301 caf\u00e9 \u1112\u1161\u11ab \u212b\u00a0\u3000x\u2028y",
    "aaaaaaaaaaaaa banananana ======= the thethe",
    "<think>a tag</think><think><think>>",
    "<|im_start|>user\n\nhello<|im_end|><|im_end",
    "nul\0bell\a",
]


def random_texts(count: int) -> list[str]:
    rng = random.Random(1)
    pieces = [*" \n\t'.,0123456789aethsé猫🐈", " the", "'ll", "cat", "\r\n", "\u0301", "<|im_end|>", "<think>"]
    return ["".join(rng.choices(pieces, k=20)) for _ in range(count)]


def train(style: str, special: list[str]) -> Tokenizer:
    """A tokenizer with the pipeline of Qwen, Llama 3 or SmolLM."""
    tokenizer = Tokenizer(models.BPE(ignore_merges=style == "llama"))
    first: pre_tokenizers.PreTokenizer
    if style == "smol":
        first = pre_tokenizers.Digits(individual_digits=True)
    else:
        digits = r"\p{N}{1,3}" if style == "llama" else r"\p{N}"
        first = pre_tokenizers.Split(Regex(WORDS.replace("DIGITS", digits)), "isolated")
    byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=style == "smol")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([first, byte_level])
    tokenizer.decoder = decoders.ByteLevel()
    if style == "qwen":
        tokenizer.normalizer = normalizers.NFC()
    trainer = trainers.BpeTrainer(
        vocab_size=380, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator(TEXTS + random_texts(50), trainer)
    tokenizer.add_tokens(["<think>", "</think>", "<think><think>"])
    tokenizer.add_special_tokens(special)
    if style == "llama":
        opening = (special[0], tokenizer.token_to_id(special[0]))
        template = processors.TemplateProcessing(single=f"{special[0]} $A", special_tokens=[opening])
        tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    return tokenizer


def main() -> None:
    cases = []
    for style in ["qwen", "llama", "smol"]:
        file = json.loads(train(style, ["<|im_start|>", "<|im_end|>"]).to_str())
        if style == "smol":  # the older spelling
            file["model"]["merges"] = [" ".join(pair) for pair in file["model"]["merges"]]
        if style == "llama":  # leaves words that only ignore_merges finds
            del file["model"]["merges"][60:]
        (DATA / f"{style}.json").write_text(json.dumps(file, ensure_ascii=False), encoding="utf-8")
        tokenizer = Tokenizer.from_file(str(DATA / f"{style}.json"))
        for text in TEXTS + random_texts(15):
            tokenizer.encode_special_tokens = True
            as_text = tokenizer.encode(text, add_special_tokens=False).ids
            tokenizer.encode_special_tokens = False
            as_markup = tokenizer.encode(text).ids
            cases.append(
                {
                    "style": style,
                    "text": text,
                    "as_text": as_text,
                    "as_markup": as_markup,
                    "decoded": tokenizer.decode(as_text),
                }
            )
    expected = {"made_with": f"tokenizers {tokenizers.__version__}", "cases": cases}
    (DATA / "expected.json").write_text(json.dumps(expected, separators=(",", ":")), encoding="utf-8")


if __name__ == "__main__":
    main()
