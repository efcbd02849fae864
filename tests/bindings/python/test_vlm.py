"""Model and Chat, against polyrope-vlm and the trained scenes model."""

import base64
import json
import os
import pickle
import runpy
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polyrope as pr
import pytest
from manual import ROOT, blocks
from polyrope.modalities import read_image
from polyrope.vlm import Video

Image = pytest.importorskip("PIL.Image")

PACKAGE = Path(pr.__file__).parent
DATA = ROOT / "tests/data/vlm"
SCENES = ROOT / "examples/scenes"
WIDE = DATA / "wide.png"
RGB = read_image(WIDE)
ALPHA = np.random.default_rng(0).integers(0, 256, RGB.shape[:2], np.uint8)


@pytest.fixture(scope="module")
def model():
    return pr.Model.load(DATA / "qwen3_vl")


def command_line(*flags, checkpoint="qwen3_vl", lines=None):
    command = [PACKAGE.parents[1] / "bin/polyrope-vlm", "--model", DATA / checkpoint, "--json", "--max-tokens=8"]
    output = subprocess.check_output([*command, *flags], input=lines, text=True)
    return [json.loads(line) for line in output.splitlines()]


def assert_same(answer, printed):
    for key in ("prompt_ids", "ids", "text", "finished", "visual_tokens"):
        assert getattr(answer, key) == printed[key]
    assert answer.logprobs == pytest.approx(printed["logprobs"], abs=1e-5)


def seen(model, image):
    """A fingerprint of the pixels that reach the model: one level of one pixel changes it."""
    return pr.Chat(model).ask([image, "What?"], max_tokens=2).logprobs


def test_the_manual_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    Path("manual.py").write_text("".join(blocks("docs/python.md", "python", "Models")))
    assert runpy.run_path("manual.py")["follow_up"].reused_tokens > 0


@pytest.mark.parametrize("checkpoint", ["qwen3_vl", "qwen3_5", "idefics3"])
def test_a_path_an_image_and_an_array_get_the_command_lines_answer(checkpoint):
    (printed,) = command_line("--image", WIDE, "--prompt=What?", checkpoint=checkpoint)
    model = pr.Model.load(DATA / checkpoint)
    for image in (WIDE, Image.open(WIDE), RGB):
        assert_same(model.generate([image, "What?"], max_tokens=8), printed)


def test_options_and_video_mean_what_the_flags_do():
    flags = ["--precision=int8", "--cache=f16", "--fps=4", "--top-k=9", "--seed=5", "--presence-penalty=1"]
    (printed,) = command_line("--video", DATA / "frames", "--prompt=What?", *flags)
    model = pr.Model.load(DATA / "qwen3_vl", precision="int8", cache="f16", threads=1)
    question = [Video(DATA / "frames", fps=4), "What?"]
    assert_same(model.generate(question, max_tokens=8, top_k=9, seed=5, presence_penalty=1), printed)
    assert len({model.generate("Hi", max_tokens=8, temperature=2).text for _ in range(4)}) > 1


def test_the_trained_model_sees_the_right_colours_and_axes():
    model = pr.Model.load(SCENES / "model")
    rows = [json.loads(line) for line in (SCENES / "held_out/questions.jsonl").read_text().splitlines()]

    def right(model, read):
        answers = model.generate_each([read(SCENES / "held_out" / row["image"]), row["prompt"]] for row in rows)
        return sum(str(answer) == row["answer"] for answer, row in zip(answers, rows, strict=True))

    assert right(model, Image.open) == right(model, read_image) == 128
    assert right(model, lambda file: read_image(file)[..., ::-1]) < 64
    assert right(model.with_convention(pr.Convention.load(SCENES / "swapped.json")), Path) == 0


def test_marks_are_in_the_images_pixels(tmp_path):
    # With a final norm of zero all logits tie, and greedy decoding takes token 0.
    folder = shutil.copytree(DATA / "qwen3_vl", tmp_path / "scripted")
    weights = bytearray((folder / "model.safetensors").read_bytes())
    start = 8 + int.from_bytes(weights[:8], "little")
    first, end = json.loads(weights[8:start])["model.language_model.norm.weight"]["data_offsets"]
    weights[start + first : start + end] = bytes(end - first)
    (folder / "model.safetensors").write_bytes(weights)
    tokenizer = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    text = '[{"bbox_2d": [0, 200, 500, 1000], "label": "cat"}, {"point_2d": [250, 600], "label": "eye"}]'
    tokenizer["added_tokens"].append({"id": 0, "content": text, "special": False})
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))

    cat, eye = pr.Model.load(folder).generate([RGB[:, :40], "Where?"], max_tokens=1).marks
    assert (cat.label, cat.box, cat.is_point) == ("cat", pytest.approx((0, 5, 20, 25)), False)
    assert (eye.label, eye.box, eye.is_point) == ("eye", pytest.approx((10, 15, 10, 15)), True)


def test_a_doubtful_answer_comes_with_a_warning(model):
    with pytest.warns(UserWarning, match="trained on 256"):
        assert "trained on 256" in model.generate("a b" * 200, max_tokens=1).warning


def test_arrays_of_every_form_give_the_same_pixels(model):
    read_only, nudged = RGB.copy(), RGB.copy()
    read_only.flags.writeable = False
    nudged[9, 9, 0] ^= 1
    deep = RGB.astype(np.uint16) * 257
    floats = [(RGB / 255).astype(dtype) for dtype in (np.float16, np.float32, np.float64)]
    for array in (read_only, np.asfortranarray(RGB), RGB[::-1].copy()[::-1], deep, deep.astype(">u2"), *floats):
        assert seen(model, array) == seen(model, WIDE)
    assert seen(model, nudged) != seen(model, WIDE)
    assert seen(model, RGB[..., 0]) == seen(model, RGB[..., :1]) == seen(model, RGB[..., [0, 0, 0]])


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA", "I;16"])
def test_pillow_sees_a_file_as_the_reader_does(model, mode, tmp_path):
    image = Image.fromarray(RGB[..., 0] * np.uint16(201) if mode == "I;16" else np.dstack([RGB, ALPHA]))
    exif = Image.Exif()
    exif[0x0112] = 6  # a quarter turn
    image.convert(mode).save(file := tmp_path / "turned.png", exif=exif)
    assert read_image(file).shape == (43, 25, 3)
    assert seen(model, Image.open(file)) == seen(model, file)


@pytest.mark.parametrize("mode", Image.MODES)
def test_white_is_white_in_every_mode(model, mode):
    white = Image.new("RGB", (32, 32), "white")
    image = Image.new(mode, white.size, 65535 if "16" in mode else None)
    if "16" not in mode:
        image = white.convert({"La": "LA", "RGBa": "RGBA"}.get(mode, mode), dither=Image.Dither.NONE).convert(mode)
    assert seen(model, image) == seen(model, image.convert("RGB") if mode == "LAB" else white)  # LAB rounds it


def test_messages_hold_urls_paths_and_images(model, tmp_path):
    def messages(*parts):
        return [{"role": "system", "content": "Be brief."}, {"role": "user", "content": list(parts)}]

    url = "data:image/png;base64," + base64.b64encode(WIDE.read_bytes()).decode()
    plain = messages({"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": "Ça?"})
    (tmp_path / "messages.json").write_text(json.dumps(plain))
    (printed,) = command_line("--messages", tmp_path / "messages.json")
    assert_same(model.generate(plain, max_tokens=8), printed)
    for part in (RGB, {"type": "image", "image": Image.open(WIDE)}, {"type": "image_url", "image_url": {"url": WIDE}}):
        assert_same(model.generate(messages(part, "Ça?"), max_tokens=8), printed)
    chat = pr.Chat(model)
    chat.restart(plain)
    assert_same(chat.ask(max_tokens=8), printed)

    video = model.generate(messages({"type": "video", "video": DATA / "frames"}), max_tokens=1)
    assert video.prompt_ids == model.generate(messages(Video(DATA / "frames")), max_tokens=1).prompt_ids
    with pytest.raises(pr.Error, match="message 2.*pathlib.Path"):
        model.generate(messages({"type": "image", "image": str(WIDE)}))


def test_pieces_join_to_the_text_and_end_before_a_stop_string(model):
    whole = model.generate("Hi", max_tokens=24)
    assert pickle.loads(pickle.dumps(whole)) == whole
    stop = whole.text[-3:]
    assert len(list(pr.Chat(model).stream("Hi", max_tokens=24))) > 1  # an engine's pieces merge until they are read
    for stream in (model.stream, lambda *question, **options: pr.Chat(model).stream(*question, **options)):
        pieces = list(running := stream("Hi", max_tokens=24))
        assert ("".join(pieces), running.answer.ids) == (whole.text, whole.ids)
        text = "".join(running := stream("Hi", max_tokens=24, stop=stop))
        assert (text, running.answer.stop_string) == (whole.text.partition(stop)[0], stop)


def test_threads_and_batches_get_the_answers_that_each_would_alone(model):
    questions = [[RGB[:, : 20 + number], "What?" * number] for number in range(1, 13)]
    alone = [pr.Chat(model).ask(question, max_tokens=8).ids for question in questions]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda question: model.generate(question, max_tokens=8).ids, questions)) == alone
    answers = model.generate_each([*questions, Path("absent.png")], max_tokens=8)
    assert [next(answers).ids for _ in questions] == alone
    with pytest.raises(pr.Error, match="question 13.*absent.png"):
        next(answers)


def test_a_chat_is_the_command_lines_and_resumes_from_a_file(model, tmp_path):
    first, second = command_line("--chat", "--system=Be brief.", lines=f"/image {WIDE}\nWhat?\nWhy?\n")
    chat = pr.Chat(model, system="Be brief.")
    assert_same(chat.stream([RGB, "What?"], max_tokens=8).answer, first)
    chat.save(tmp_path / "saved")
    for each in (chat, pr.Chat.load(tmp_path / "saved", pr.Model.load(DATA / "qwen3_vl"))):
        assert_same(answer := each.ask("Why?", max_tokens=8), second)
        assert (answer.encoded_pictures, answer.reused_tokens) == (0, second["reused_tokens"])
    chat.restart()
    again = chat.ask([RGB, "What?"], max_tokens=8)
    assert (again.prompt_ids, again.ids) == (first["prompt_ids"], first["ids"])
    with pytest.raises(pr.Error, match="wide.png"):
        pr.Chat.load(WIDE, model)


def test_a_chat_has_one_caller_and_forgets_an_abandoned_turn(model):
    chat = pr.Chat(model)
    with chat.stream("Hi", max_tokens=8) as stream:
        next(stream)
        for call in (chat.restart, lambda: chat.ask("Me too"), lambda: next(chat.stream("Me too"))):
            with pytest.raises(pr.Error, match="busy"):
                call()
    with pytest.raises(pr.Error, match="closed"):
        _ = stream.answer
    for _ in chat.stream("Hi", max_tokens=8):
        break
    assert chat.ask("Why?", max_tokens=1).prompt_ids == model.generate("Why?", max_tokens=1).prompt_ids


@pytest.mark.parametrize(
    ("question", "options", "kind", "words"),
    [
        ([], {}, pr.Error, "empty"),
        ("\ud800", {}, pr.Error, "Unicode"),
        ([b"bytes"], {}, TypeError, "not bytes"),
        (RGB.astype(int), {}, pr.Error, "int64"),
        (RGB.astype(float), {}, pr.Error, "0 to 1"),
        (RGB * np.nan, {}, pr.Error, "0 to 1"),
        (RGB.transpose(2, 0, 1), {}, pr.Error, "channel"),
        (RGB[:0], {}, pr.Error, "43x0"),
        (Video("absent.mp4"), {}, pr.Error, "absent.mp4"),
        ([{"role": "user", "content": [{"type": "image", "image": RGB, "size": 4}]}], {}, pr.Error, "size"),
        ("Hi", {"max_tokens": 0}, pr.Error, "max_tokens"),
        ("Hi", {"top_p": "high"}, TypeError, "top_p"),
        ("Hi", {"max_new_tokens": 1}, TypeError, "max_new_tokens"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(model, question, options, kind, words):
    with pytest.raises(kind, match=words):
        model.generate(question, **options)


def test_loading_reports_progress_and_refuses_bad_input():
    steps = []
    pr.Model.load(DATA / "llama", progress=lambda step, done, total: steps.append((step, done == total)))
    assert (steps[0], steps[-1]) == (("loading weights", False), ("loading weights", True))
    with pytest.raises(ZeroDivisionError):
        pr.Model.load(DATA / "llama", progress=lambda *_: 1 / 0)
    with pytest.raises(pr.Error, match="f32, bf16, int8, int4"):
        pr.Model.load(DATA / "llama", precision="fp16")
    for limit in ("max_running", "max_context", "prefix_budget"):
        with pytest.raises(pr.Error, match=f"{limit} is -1"):
            pr.Model.load(DATA / "absent", **{limit: -1})
    with pytest.raises(pr.Error, match="no such folder"):
        pr.Model.load(DATA / "absent")


def test_pillow_and_the_module_are_optional(tmp_path):
    def run(script):
        return subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)

    script = f"pr.Model.load({os.fspath(DATA / 'qwen3_vl')!r}).generate(numpy.ones((9, 9)), max_tokens=1)"
    assert run(f"import sys, numpy, polyrope as pr; {script}; print('PIL' in sys.modules)").stdout == "False\n"
    shutil.copytree(PACKAGE, tmp_path / "polyrope", ignore=shutil.ignore_patterns("_vlm*", "_modalities*"))
    outcome = run("import polyrope; print(polyrope.Grid.__name__); from polyrope import Chat")
    assert outcome.stdout == "Grid\n"
    assert "POLYROPE_CORE_ONLY=OFF" in outcome.stderr
