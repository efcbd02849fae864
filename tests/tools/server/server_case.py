"""What the tests of polyrope-server share."""

import os
import unittest
from pathlib import Path

from running_server import DATA, RunningServer, media_part, user_turn

PROGRAMS = Path(os.environ["POLYROPE_PROGRAMS"])
IMAGE_FILE = DATA / "vlm/wide.png"
IMAGE = media_part("image", IMAGE_FILE)


def question(text="What is this?", *media, **fields):
    return {"messages": [user_turn(text, *media)], "max_tokens": 12, "temperature": 0} | fields


class ServerCase(unittest.TestCase):
    """Its tests share one server."""

    flags = ()

    @classmethod
    def setUpClass(cls):
        cls.server = RunningServer(PROGRAMS, *cls.flags)
        cls.addClassCleanup(cls.server.stop)

    def assert_refused(self, reply, status, cause, code=None):
        self.assertEqual(reply.status, status, reply.body)
        self.assertEqual(reply.headers["Content-Type"], "application/json")
        error = reply.json()["error"]
        self.assertEqual(list(error), ["message", "type", "param", "code"])
        self.assertIn(cause, error["message"])
        if code:
            self.assertEqual(error["code"], code)
