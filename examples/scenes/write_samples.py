"""Draws the demo's scene and some held-out ones, and records what transformers answers, for the C++ tests."""

import json
import random
from pathlib import Path

import transformers
from drawn_scenes import NOTHING, Scene
from score_scenes import GRIDS, MODEL, SavedModel, held_out

HERE = Path(__file__).parent
DEMO_ROWS = [
    ["green triangle", NOTHING, "yellow square", "purple cross", NOTHING],
    ["orange cross", "purple square", "red circle", "green cross", "blue circle"],
    [NOTHING, "yellow circle", "blue triangle", NOTHING, "red square"],
    ["blue square", NOTHING, "orange circle", "green square", "yellow triangle"],
]
QUESTIONS = 8  # about each scene, and none whose answer is NOTHING


def main() -> None:
    demo = Scene(len(DEMO_ROWS), len(DEMO_ROWS[0]), [name for row in DEMO_ROWS for name in row])
    demo.draw(random.Random(0)).save(HERE / "scene.png", optimize=True)

    folder = HERE / "held_out"
    folder.mkdir(exist_ok=True)
    model = SavedModel(MODEL)
    lines = []
    answers: dict[str, list[tuple[str, float]]] = {"own": [], "swapped": []}
    for scene, image, questions in held_out(len(GRIDS)):
        name = f"{scene.rows}x{scene.columns}.png"
        image.save(folder / name, optimize=True)
        for question in [each for each in questions if each.answer != NOTHING][:QUESTIONS]:
            lines.append(json.dumps({"image": name, "prompt": question.text, "answer": question.answer}) + "\n")
            for convention, recorded in answers.items():
                text, logprob = model.answer(image, question.text, swapped=convention == "swapped")
                recorded.append((text, round(logprob, 6)))
    (folder / "questions.jsonl").write_text("".join(lines), encoding="utf-8")
    expected = {"made_with": f"transformers {transformers.__version__}", **answers}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
