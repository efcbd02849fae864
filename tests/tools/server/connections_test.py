"""Clients that wait, idle or leave, and the server's own end."""

import json
import time
from contextlib import ExitStack
from itertools import islice

from running_server import DATA, PATIENCE_SECONDS, Reply, RunningServer, media_part, user_turn
from server_case import PROGRAMS, ServerCase, question

# The tiny model never ends this answer by itself.
ENDLESS = question(max_tokens=10**6)
EXPECT = "Expect: 100-continue\r\n"
CONTINUE = b"HTTP/1.1 100 Continue\r\n\r\n"


class Connections(ServerCase):
    flags = ("--max-running=1", "--max-queue=1", "--max-context=1000000")

    def await_load(self, server, running, waiting):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (health := server.health())["running"] != running or health["waiting"] != waiting:
            self.assertLess(time.monotonic(), deadline, health)
            time.sleep(0.01)

    def test_work_stops_when_the_client_leaves(self):
        for stream in (False, True):
            with self.server.begin(ENDLESS | {"stream": stream}):
                self.await_load(self.server, 1, 0)
                with self.server.begin(ENDLESS | {"stream": stream}):
                    self.await_load(self.server, 1, 1)
                self.await_load(self.server, 1, 0)
            self.await_load(self.server, 0, 0)

    def test_text_is_sent_as_it_comes(self):
        with self.server.begin(ENDLESS | {"stream": True}) as connection, connection.makefile("rb") as lines:
            events = (json.loads(line.removeprefix(b"data: ")) for line in lines if line.startswith(b"data: "))
            texts = [event["choices"][0]["delta"]["content"] for event in islice(events, 3)]
            self.assertEqual([bool(text) for text in texts], [False, True, True])
            self.await_load(self.server, 1, 0)
        self.await_load(self.server, 0, 0)

    def test_a_full_queue_is_refused_before_the_body(self):
        body = json.dumps(question()).encode()
        with RunningServer(PROGRAMS, "--max-running=1", "--max-queue=0") as server:
            with server.begin(b"", EXPECT, len(body)) as first:
                self.assertEqual(first.recv(4096), CONTINUE)
                with server.begin(b"", length=len(body)) as second:
                    refusal = Reply.read_from(second)
                self.assert_refused(refusal, 429, "--max-queue", "queue_full")
                self.assertEqual(refusal.headers["Retry-After"], "1")
                first.sendall(body)
                expected = Reply.read_from(first).answer()
            for stream in (True, False) * 5:
                self.assertEqual(server.post(question(stream=stream)).answer(), expected)

    def test_images_wait_for_memory_and_text_does_not(self):
        about_image = {"messages": [user_turn("?", media_part("image", DATA / "vlm/wide.png"))], "temperature": 0}
        with RunningServer(PROGRAMS, "--image-budget=0", "--max-context=1000000") as server:
            with server.begin(about_image | {"max_tokens": 10**6}):
                self.await_load(server, 1, 0)
                self.assert_refused(server.post(about_image), 429, "--image-budget", "queue_full")
                self.assertEqual(server.post(question()).status, 200)
            self.await_load(server, 0, 0)
            self.assertEqual(server.post(about_image | {"max_tokens": 1}).status, 200)

    def test_idle_connections_make_way_and_a_busy_one_stays(self):
        body = json.dumps(question()).encode()
        with self.server.begin(b"", EXPECT, len(body)) as busy, ExitStack() as idle:
            self.assertEqual(busy.recv(4096), CONTINUE)
            for _ in range(300):  # more than it serves at once
                idle.enter_context(self.server.connect())
            self.assertEqual(self.server.request("GET", "/v1/models").status, 200)
            busy.sendall(body)  # too late, had the server waited for the idle ones to time out
            self.assertEqual(Reply.read_from(busy).status, 200)

    def test_a_connection_serves_several_requests(self):
        with self.server.connect() as connection:
            for _ in range(10):
                connection.sendall(b"GET /v1/models HTTP/1.1\r\n\r\n")
                self.assertEqual(Reply.read_from(connection).status, 200)

    def test_a_signal_ends_all_work_and_the_log_has_no_text(self):
        with RunningServer(PROGRAMS, *self.flags) as server:
            server.post(question("hush")).answer()
            self.assert_refused(server.post(b'{"messages": "hush'), 400, "hush")
            self.assert_refused(server.request("GET", "/hush"), 404, "hush")
            with server.begin(ENDLESS) as whole, server.begin(ENDLESS | {"stream": True}), server.connect():
                self.await_load(server, 1, 1)
                lines = server.stop().splitlines()
                self.assert_refused(Reply.read_from(whole), 503, "stopping")
        self.assertRegex(
            lines[0], r"^200: \d+ prompt tokens \(0 cached\), first token after \S+ s; 12 tokens at \S+ a second$"
        )
        self.assertEqual(lines[1:], ["400: invalid_request", "404: not_found", "503: cancelled", "503: cancelled"])
