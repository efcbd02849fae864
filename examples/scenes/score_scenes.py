"""Scores the saved model in transformers on new scenes, as it is and with the h and w coordinates swapped."""

import argparse
import itertools
import random
from collections.abc import Iterator
from pathlib import Path

import torch
import transformers
from drawn_scenes import NOTHING, STEPS, Question, Scene, random_scene
from PIL import Image

MODEL = Path(__file__).parent / "model"
GRIDS = list(itertools.product(range(3, 7), repeat=2))
TRANSPOSED = {"left of": "above", "above": "left of", "right of": "below", "below": "right of"}


class SavedModel:
    def __init__(self, folder: Path) -> None:
        self.model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.processor = transformers.Qwen2VLImageProcessorPil.from_pretrained(folder)

    @torch.no_grad()
    def answer(self, image: Image.Image, question: str, swapped: bool) -> tuple[str, float]:
        """The likeliest first token, and its log-probability."""
        pixels = self.processor(image, return_tensors="pt")
        message = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}
        prompt = self.tokenizer.apply_chat_template([message], tokenize=False, add_generation_prompt=True)
        cells = int(pixels["image_grid_thw"].prod()) // self.processor.merge_size**2
        ids = self.tokenizer.encode(prompt.replace("<|image_pad|>", "<|image_pad|>" * cells), return_tensors="pt")
        is_cell = ids == self.model.config.image_token_id
        positions, _ = self.model.model.get_rope_index(ids, is_cell.int(), pixels["image_grid_thw"])
        logits = self.model(ids, position_ids=positions[[0, 2, 1]] if swapped else positions, **pixels).logits
        logprob, token = logits[0, -1].log_softmax(0).max(0)
        return self.tokenizer.decode(token), float(logprob)


def held_out(count: int) -> Iterator[tuple[Scene, Image.Image, list[Question]]]:
    """Scenes on each grid in turn, with their questions shuffled."""
    rng = random.Random("held out")  # not a seed of training
    for rows, columns in itertools.islice(itertools.cycle(GRIDS), count):
        scene = random_scene(rows, columns, rng)
        questions = scene.questions()
        rng.shuffle(questions)
        yield scene, scene.draw(rng), questions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=MODEL)
    parser.add_argument("--scenes", type=int, default=400)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    model = SavedModel(arguments.model)

    results: dict[str, list[list[bool]]] = {group: [] for group in [*STEPS, "any object", NOTHING, "all"]}
    for scene, image, questions in held_out(arguments.scenes):
        for question in questions[:5]:
            own, swapped = (model.answer(image, question.text, swap)[0] for swap in [False, True])
            transposed = scene.neighbours(TRANSPOSED[question.relation])[scene.cells.index(question.anchor)]
            for group in ["all", *([NOTHING] if question.answer == NOTHING else [question.relation, "any object"])]:
                results[group].append([own == question.answer, swapped == question.answer, swapped == transposed])

    print(f"{'':12}{'questions':>12}{'right':>12}{'swapped':>12}{'transposed':>12}")
    for group, rows in results.items():
        shares = "".join(f"{sum(column) / len(rows):12.1%}" for column in zip(*rows, strict=True))
        print(f"{group:12}{len(rows):12}{shares}")


if __name__ == "__main__":
    main()
