"""Trains a tiny Qwen3-VL to say what is beside an object in a drawn scene, and saves it as a Hugging Face folder."""

import argparse
import random
import time
from pathlib import Path

import torch
import transformers
from drawn_scenes import NOTHING, OBJECTS, Scene, draw_cell, random_scene
from torch.nn.functional import cross_entropy
from untrained_model import END, WIDTH, make_image_processor, make_model, make_tokenizer

SCENES = 16  # in a batch, all on one grid
QUESTIONS = 8  # about each scene
TURN = 7  # tokens: the question, the answer and END
DRAWINGS = 200  # of each object
NAMES = [*OBJECTS, NOTHING]
EARLIER = ["left of", "above"]  # the neighbours that the causal mask lets a cell see


class Trainer:
    def __init__(self, seed: int) -> None:
        torch.manual_seed(seed)
        self.rng = random.Random(seed)
        self.tokenizer = make_tokenizer()
        self.processor = make_image_processor()
        self.model = make_model(self.tokenizer)
        self.probe = torch.nn.Linear(WIDTH, (1 + len(EARLIER)) * len(NAMES))
        drawings = [draw_cell(name, self.rng) for name in NAMES for _ in range(DRAWINGS)]
        pixels = self.processor(drawings, return_tensors="pt")["pixel_values"]
        self.patches = pixels.unflatten(0, (len(NAMES), DRAWINGS, -1))

    def encode_cells(self, scenes: list[Scene]) -> tuple[torch.Tensor, torch.Tensor]:
        """Each cell's embedding and DeepStack feature. The encoder sees cells alone, so one drawing of each object
        serves the whole batch."""
        patches = self.patches[torch.arange(len(NAMES)), torch.randint(DRAWINGS, (len(NAMES),))]
        encoded = self.model.model.visual(patches.flatten(0, 1), torch.tensor([[1, 2 * len(NAMES), 2]]))
        cells = torch.tensor([NAMES.index(name) for scene in scenes for name in scene.cells])
        return encoded.pooler_output[cells], encoded.deepstack_features[0][cells]

    def turns_about(self, scene: Scene) -> str:
        """Fewer answers are NOTHING than chance would give, and more are EARLIER, which are slower to learn."""
        questions = scene.questions()
        weights = [
            (0.3 if each.answer == NOTHING else 1) * (3 if each.relation in EARLIER else 1) for each in questions
        ]
        return "".join(each.text + each.answer + END for each in self.rng.choices(questions, weights, k=QUESTIONS))

    def probe_loss(self, scenes: list[Scene], states: torch.Tensor) -> torch.Tensor:
        """After the first layer, a cell should know itself and the two neighbours that the causal mask lets it see.
        Without this auxiliary loss, so short a run learns no relation. The probe is not saved."""
        known = [zip(scene.cells, *map(scene.neighbours, EARLIER), strict=True) for scene in scenes]
        targets = torch.tensor([NAMES.index(name) for cells in known for cell in cells for name in cell])
        return cross_entropy(self.probe(states).view(-1, len(NAMES)), targets)

    def loss(self, rows: int, columns: int) -> tuple[torch.Tensor, torch.Tensor]:
        """The loss and the accuracy on a new batch."""
        scenes = [random_scene(rows, columns, self.rng) for _ in range(SCENES)]
        image = f"<|vision_start|>{'<|image_pad|>' * rows * columns}<|vision_end|>"
        ids = torch.tensor(self.tokenizer([image + self.turns_about(scene) for scene in scenes])["input_ids"])
        is_cell = ids == self.model.config.image_token_id

        # The turns share the image, but each is placed and masked as if it were the only one.
        prefix = rows * columns + 2
        turn = torch.cat([torch.full((prefix,), -1), torch.arange(QUESTIONS).repeat_interleave(TURN)])
        mask = ((turn == -1) | (turn == turn[:, None])).tril()
        grid = torch.tensor([[1, 2 * rows, 2 * columns]])
        positions, _ = self.model.model.get_rope_index(ids[:1], is_cell[:1].int(), grid)

        embeddings, deepstack = self.encode_cells(scenes)
        decoded = self.model.model.language_model(
            inputs_embeds=self.model.get_input_embeddings()(ids).masked_scatter(is_cell[..., None], embeddings),
            position_ids=positions - TURN * turn.clamp(min=0),
            attention_mask=mask[None, None],
            visual_pos_masks=is_cell,
            deepstack_visual_embeds=[deepstack],
            use_cache=False,
            output_hidden_states=True,
        )
        logits = self.model.lm_head(decoded.last_hidden_state[:, prefix:].unflatten(1, (QUESTIONS, TURN))[:, :, -3:-1])
        targets = ids[:, prefix:].unflatten(1, (QUESTIONS, TURN))[:, :, -2:]
        loss = cross_entropy(logits.flatten(0, 2), targets.flatten())
        loss += self.probe_loss(scenes, decoded.hidden_states[1][is_cell])
        return loss, (logits.argmax(-1) == targets).all(-1).float().mean()

    def train(self, steps: int) -> None:
        parameters = [*self.model.parameters(), *self.probe.parameters()]
        optimizer = torch.optim.AdamW(parameters, 3e-3, betas=(0.9, 0.98), weight_decay=0, fused=True)
        schedule = transformers.get_wsd_schedule(optimizer, 100, steps // 3, steps)
        start, accuracies = time.process_time(), []
        for step in range(1, steps + 1):
            largest = min(6, 2 + 10 * step // steps)  # a curriculum: small grids come first
            loss, accuracy = self.loss(self.rng.randint(2, largest), self.rng.randint(2, largest))
            loss.backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            accuracies.append(float(accuracy))
            if step % 100 == 0:
                seconds, mean = time.process_time() - start, sum(accuracies[-100:]) / 100
                print(f"step {step}, {seconds:.0f} s: {mean:.1%} right on grids up to {largest}x{largest}", flush=True)

    def save(self, folder: Path) -> None:
        for part in [self.model.bfloat16(), self.tokenizer, self.processor]:
            part.save_pretrained(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "model")
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # so that a run repeats bit for bit
    trainer = Trainer(arguments.seed)
    trainer.train(arguments.steps)
    trainer.save(arguments.out)


if __name__ == "__main__":
    main()
