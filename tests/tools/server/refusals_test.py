"""What a bad request gets, and a bad command line."""

import gzip
import json
import socket
import subprocess
import tempfile
from pathlib import Path

from running_server import COMPLETIONS, DATA, PATIENCE_SECONDS, Reply, RunningServer, environment_with, media_part
from server_case import IMAGE, IMAGE_FILE, PROGRAMS, ServerCase, question

MIB = 1 << 20


class Refusals(ServerCase):
    flags = ("--max-body=1", "--max-context=200", "--max-images=2", "--max-input-pixels=100000")

    def test_bad_fields_are_named(self):
        bad = {"tools": [{"type": "function"}], "tool_choice": "required", "functions": [{}], "n": 2, "logprobs": True}
        bad |= {"response_format": {"type": "json_schema"}, "logit_bias": {"1": 5}, "audio": {}, "temprature": 1}
        bad |= {"temperature": -1, "top_p": "high", "top_k": 1.5, "seed": 1e30, "max_tokens": 0, "stream": "yes"}
        bad |= {"stop": ["a"] * 17, "stream_options": 1, "chat_template_kwargs": [], "messages": None}
        more = [("stop", "a" * 257), ("stop", [1]), ("messages", [])]
        more += [
            ("chat_template_kwargs", {name: "a" * size})
            for name, size in [("messages", 1), ("bos_token", 1), ("a", 70000)]
        ]
        for name, value in [*bad.items(), *more]:
            with self.subTest(name):
                self.assert_refused(self.server.post(question(stream=True) | {name: value}), 400, name)

    def test_bad_json(self):
        causes = {b"": "JSON", b'{"messages": [': "JSON", b"[]": "object", b'{"user": "\xff"}': "UTF-8"}
        for body, cause in (causes | {b"[" * 9999: "nested", b"," * MIB: "commas"}).items():
            self.assert_refused(self.server.post(body), 400, cause)

    def test_no_url_is_fetched_and_no_path_read(self):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            for url in (f"http://127.0.0.1:{listener.getsockname()[1]}/a.png", str(IMAGE_FILE), IMAGE_FILE.as_uri()):
                for kind in ("image_url", "video_url"):
                    self.assert_refused(
                        self.server.post(question("?", {"type": kind, kind: {"url": url}})), 400, "data: URL"
                    )
            listener.setblocking(False)
            self.assertRaises(BlockingIOError, listener.accept)

    def test_media_that_are_broken_or_past_a_limit(self):
        for kind in ("image", "video"):
            self.assert_refused(
                self.server.post(question("?", media_part(kind, Path(__file__)), stream=True)), 400, kind
            )
        self.assert_refused(self.server.post(question("?", IMAGE, IMAGE, IMAGE)), 400, "--max-images")
        photo = media_part("image", DATA.parent.parent / "examples/cat.jpg")
        self.assert_refused(self.server.post(question("?", photo)), 400, "pixels")

    def test_the_context_bounds_the_prompt_and_the_answer(self):
        for text in ("? " * 300, "? " * 300000):
            self.assert_refused(self.server.post(question(text, stream=True)), 400, "200", "context_length_exceeded")
        reply = self.server.post(question(max_tokens=10**9))
        self.assertEqual((reply.answer()[1], reply.json()["usage"]["total_tokens"]), ("length", 200))

    def test_a_body_past_the_limit(self):
        full = json.dumps(question()).encode().ljust(MIB)
        self.assertEqual(self.server.post(full).status, 200)
        for body in (full + b" ", [full, b" "], full * 20):
            self.assert_refused(self.server.post(body), 413, "--max-body")
        with self.server.begin(b"", length=10**30) as never_sent:
            self.assert_refused(Reply.read_from(never_sent), 413, "--max-body")
        self.assert_refused(self.server.post(gzip.compress(full * 2), Content_Encoding="gzip"), 415, "compressed")

    def test_other_paths_methods_and_headers(self):
        self.assert_refused(self.server.request("POST", "/v1/embeddings", b"{}"), 404, "/v1/embeddings")
        self.assert_refused(self.server.request("GET", COMPLETIONS), 405, "POST")
        self.assert_refused(self.server.request("DELETE", "/v1/models"), 405, "GET")
        self.assert_refused(self.server.request("GET", "/" + "a" * 9000), 414, "too long")
        self.assert_refused(self.server.post(b"{}", **{f"X{n}": "a" * 999 for n in range(99)}), 400, "too long")
        self.assert_refused(self.server.post(b"{}", Content_Length="two"), 411, "Content-Length")
        self.assertEqual(self.server.post(question(), Range="bytes=0-9").json()["object"], "chat.completion")

    def test_a_web_page_cannot_call_it(self):
        for origin in ("https://page.invalid", "null", "http://127.0.0.1"):
            self.assert_refused(self.server.post(question(), Origin=origin), 403, "origin")
        preflight = self.server.request("OPTIONS", COMPLETIONS, Origin="https://page.invalid")
        self.assertEqual((preflight.status, preflight.headers["Access-Control-Allow-Origin"]), (403, None))
        for name in ("page.invalid", "127.0.0.1.page.invalid", "localhost.page.invalid:80"):
            self.assert_refused(self.server.post(question(), Host=name, Origin=f"http://{name}"), 403, "Host")
        for kind in ("text/plain", "text/plain; application/json", "multipart/form-data; boundary=a"):
            self.assert_refused(self.server.post(question(), Content_Type=kind), 415, "application/json")
        for name in ("LocalHost:1", "[::1]:1"):
            self.assertEqual(self.server.post(question(), Host=name).status, 200)

    def test_a_refused_body_is_not_taken_for_a_request(self):
        with self.server.begin(b"GET /v1/models HTTP/1.1\r\n\r\n", "Origin: https://page.invalid\r\n") as connection:
            everything = b"".join(iter(lambda: connection.recv(4096), b""))
        self.assertEqual(everything.count(b"HTTP/1.1 "), 1)
        self.assertIn(b"Connection: close", everything)

    def test_a_key_from_a_variable_or_a_file(self):
        with tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_bytes(b"\xef\xbb\xbfsesame\r\n")
            for flags, variable in ([], "sesame"), (["--api-key-file", file.name], "other"):
                with RunningServer(PROGRAMS, *flags, POLYROPE_API_KEY=variable) as server:
                    self.assert_refused(server.request("GET", "/v1/models"), 401, "API key", "invalid_api_key")
                    for wrong in ("Bearer sesam", "Bearer sesame2", "Bearer other", "sesame"):
                        self.assert_refused(server.post(question(), Authorization=wrong), 401, "API key")
                    self.assertEqual(
                        server.post(question(), Authorization="Bearer sesame", Host="a.invalid").status, 200
                    )

    def test_bad_command_lines(self):
        for flags, cause in [
            (["--port=0", "--host=0.0.0.0"], "needs an API key"),
            (["--port=0", "--api-key", "a b"], "no space"),
            (["--port", str(self.server.port)], "already in use"),
        ]:
            command = [PROGRAMS / "polyrope-server", "--model", DATA / "absent", *flags]
            ended = subprocess.run(
                command, capture_output=True, text=True, env=environment_with({}), timeout=PATIENCE_SECONDS, check=False
            )
            self.assertEqual((ended.returncode, ended.stdout), (2, ""))
            self.assertIn(cause, ended.stderr)
