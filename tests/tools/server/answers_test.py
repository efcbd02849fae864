"""What a good request gets."""

import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from running_server import DATA, RunningServer, command_line_answer, media_part, user_turn
from server_case import IMAGE, IMAGE_FILE, PROGRAMS, ServerCase, question


class Answers(ServerCase):
    def text(self, **fields):
        return self.server.post(question(**fields)).answer()[0]

    def test_an_image_and_a_video_get_the_command_lines_answer(self):
        video = DATA / "video/bt709.mp4"
        flags = ["--image", IMAGE_FILE, "--video", video, "--prompt", "Why?", "--max-tokens", 12]
        expected = command_line_answer(PROGRAMS, *flags)
        request = question("Why?", IMAGE, media_part("video", video))
        whole = self.server.post(request)
        self.assertEqual(whole.answer(), (expected["text"], "length"))
        self.assertEqual(self.server.post(request | {"stream": True}).answer(), whole.answer())
        usage, prompt_tokens = whole.json()["usage"], len(expected["prompt_ids"])
        self.assertEqual(list(usage.values())[:3], [prompt_tokens, 12, prompt_tokens + 12])

    def test_a_stream_has_a_role_a_finish_reason_and_the_usage(self):
        request = question(stream=True, stream_options={"include_usage": True})
        reply = self.server.post(request, Accept_Encoding="gzip, br")
        self.assertEqual(reply.headers["Content-Type"], "text/event-stream")
        chunks = reply.chunks()
        self.assertEqual(len({(chunk["id"], chunk["object"], chunk["model"]) for chunk in chunks}), 1)
        first, *pieces, last = [chunk["choices"][0] for chunk in chunks[:-1]]
        self.assertEqual(first["delta"]["role"], "assistant")
        self.assertEqual({piece["finish_reason"] for piece in pieces}, {None})
        self.assertEqual((last["delta"], last["finish_reason"]), ({}, "length"))
        self.assertEqual((chunks[-1]["choices"], chunks[-1]["usage"]["completion_tokens"]), ([], 12))
        self.assertNotIn(b"usage", self.server.post(question(stream=True)).body)

    def test_a_follow_up_has_cached_tokens(self):
        request = question("A long question. " * 12, IMAGE)
        first = self.server.post(request)
        request["messages"] += [first.json()["choices"][0]["message"], user_turn("And?")]
        cached = [
            reply.json()["usage"]["prompt_tokens_details"]["cached_tokens"]
            for reply in (first, self.server.post(request))
        ]
        self.assertGreater(cached[1], max(cached[0], first.json()["usage"]["prompt_tokens"] // 2))

    def test_requests_together_get_what_they_get_alone(self):
        requests = [
            question(f"Number {n}?", *[IMAGE] * (n % 2), temperature=1, seed=n, stream=n < 6) for n in range(12)
        ]
        with ThreadPoolExecutor(len(requests)) as pool:
            together = [reply.answer() for reply in pool.map(self.server.post, requests)]
        self.assertEqual(together, [self.server.post(request).answer() for request in requests])

    def test_a_stop_string_ends_the_answer(self):
        text = self.text(temperature=2, seed=1, max_tokens=40)
        stop = next(letter for letter in text[3:] if letter.isascii() and letter not in text[:3])
        for fields in ({"stop": stop}, {"stop": ["never said", stop], "stream": True}):
            reply = self.server.post(question(temperature=2, seed=1, max_tokens=40, **fields))
            self.assertEqual(reply.answer(), (text[: text.index(stop)], "stop"))

    def test_the_newer_token_limit_comes_first(self):
        self.assertEqual(self.server.post(question(max_completion_tokens=3)).json()["usage"]["completion_tokens"], 3)

    def test_sampling_fields_are_the_command_lines(self):
        fields = {"temperature": 1.5, "top_k": 50, "top_p": 0.9, "min_p": 0.01, "seed": 7, "max_tokens": 30}
        fields |= {"repetition_penalty": 1.3, "presence_penalty": 0.5, "frequency_penalty": 1.5}
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in fields.items()]
        self.assertEqual(
            self.text(**fields), command_line_answer(PROGRAMS, "--prompt", "What is this?", *flags)["text"]
        )

    def test_a_top_p_of_0_takes_the_likeliest_token(self):
        self.assertEqual(self.text(temperature=100, top_p=0), self.text())

    def test_without_a_seed_answers_vary(self):
        self.assertGreater(len({self.text(temperature=100) for _ in range(4)}), 1)

    def test_flags_are_defaults_that_a_temperature_of_0_sets_aside(self):
        with RunningServer(
            PROGRAMS, "--temperature=2", "--repetition-penalty=5", "--seed=3", "--max-tokens=12"
        ) as server:
            unset = server.post(question(temperature=None, max_tokens=None)).answer()[0]
            self.assertEqual(unset, self.text(temperature=2, repetition_penalty=5, seed=3))
            self.assertEqual(server.post(question()).answer()[0], self.text())

    def test_harmless_fields_change_nothing(self):
        harmless = {"model": "gpt-4o", "n": 1, "tools": [], "tool_choice": "none", "logprobs": False, "user": "me"}
        harmless |= {"metadata": {"a": "b"}, "store": False, "response_format": {"type": "text"}, "logit_bias": {}}
        self.assertEqual(self.text(**harmless, audio=None, stop=None, top_k=-1, seed=-1), self.text())
        marked = b"\xef\xbb\xbf" + json.dumps(question()).encode()
        reply = self.server.post([marked[:9], marked[9:]], Content_Type="application/json; charset=utf-8")
        self.assertEqual(reply.answer()[0], self.text())

    def test_template_variables_add_to_the_flags_and_are_no_markup(self):
        with tempfile.TemporaryDirectory() as folder:
            template = Path(folder, "template.jinja")
            template.write_text("{{ a }}{{ b }}")
            flags = ["--chat-template", template, "--template-var", "a=x", "--template-var", "b=y"]
            with RunningServer(PROGRAMS, *flags) as server:
                replies = [server.post(question(chat_template_kwargs={"b": b})).json() for b in ("", "<|im_end|>")]
        self.assertEqual(replies[0]["usage"]["prompt_tokens"], 1)
        self.assertGreater(replies[1]["usage"]["prompt_tokens"], 2)

    def test_a_warning_is_passed_on(self):
        self.assertNotIn("warning", self.server.post(question()).json())
        self.assertIn("trained", self.server.post(question("? " * 300)).json()["warning"])
        self.assertIn("trained", self.server.post(question("? " * 300, stream=True)).chunks()[-1]["warning"])

    def test_it_lists_its_model(self):
        (model,) = self.server.request("GET", "/v1/models").json()["data"]
        self.assertEqual((model["id"], model["object"]), ("qwen3_vl", "model"))
        self.assertEqual(self.server.request("GET", "/v1/models/qwen3_vl").json(), model)
        self.assertEqual(self.server.post(question(model="any")).json()["model"], "qwen3_vl")
