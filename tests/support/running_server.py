"""Starts polyrope-server on a free port of loopback, and talks to it with the standard library alone."""

import base64
import http.client
import json
import os
import socket
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

DATA = Path(__file__).resolve().parent.parent / "data"
CHECKPOINT = DATA / "vlm/qwen3_vl"
COMPLETIONS = "/v1/chat/completions"
# Only a program that hangs takes this long, even with sanitizers on a busy machine.
PATIENCE_SECONDS = 120

Json = dict[str, Any]


def media_part(kind: str, file: Path) -> Json:
    """An "image" or a "video" in a data: URL."""
    url = f"data:{kind}/{file.suffix[1:]};base64,{base64.b64encode(file.read_bytes()).decode()}"
    return {"type": f"{kind}_url", f"{kind}_url": {"url": url}}


def user_turn(text: str, *media: Json) -> Json:
    return {"role": "user", "content": [*media, {"type": "text", "text": text}]}


def environment_with(variables: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name != "POLYROPE_API_KEY"} | variables


def command_line_answer(programs: Path, *flags: object) -> Json:
    command = [str(word) for word in (programs / "polyrope-vlm", "--model", CHECKPOINT, "--json", *flags)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @classmethod
    def of(cls, response: http.client.HTTPResponse) -> "Reply":
        return cls(response.status, response.headers, response.read())

    @classmethod
    def read_from(cls, connection: socket.socket) -> "Reply":
        response = http.client.HTTPResponse(connection)
        response.begin()
        return cls.of(response)

    def json(self) -> Json:
        return json.loads(self.body)

    def chunks(self) -> list[Json]:
        """The events of a stream, which must end in [DONE]."""
        *events, done, rest = self.body.split(b"\n\n")
        assert (done, rest) == (b"data: [DONE]", b""), self.body[-500:]
        return [json.loads(event.removeprefix(b"data: ")) for event in events]

    def answer(self) -> tuple[str, str]:
        """The text and the finish reason, whether it was streamed or not."""
        assert self.status == 200, self.body
        if self.headers["Content-Type"] == "application/json":
            choice = self.json()["choices"][0]
            return choice["message"]["content"], choice["finish_reason"]
        choices = [choice for chunk in self.chunks() for choice in chunk["choices"]]
        return "".join(choice["delta"].get("content", "") for choice in choices), choices[-1]["finish_reason"]


class RunningServer:
    def __init__(self, programs: Path, *flags: object, model: Path | str = CHECKPOINT, **variables: str) -> None:
        command = [programs / "polyrope-server", "--model", model, "--port", 0, "--json", *flags]
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (stop() closes it)
        self.process = subprocess.Popen(
            [str(word) for word in command], stdout=subprocess.PIPE, stderr=self._log, env=environment_with(variables)
        )
        assert self.process.stdout is not None
        with self.process.stdout as output:
            announced = json.loads(output.readline() or self.stop())
        self.url: str = announced["url"]
        self.port: int = announced["port"]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._log.closed:
            self.stop()

    def stop(self) -> str:
        """Sends SIGTERM, which it must take calmly. Returns its standard error."""
        self.process.terminate()
        try:
            status = self.process.wait(PATIENCE_SECONDS)
        finally:
            self.process.kill()
        with self._log as log:
            log.seek(0)
            text = log.read().decode(errors="replace")
        assert status == 0, f"exit status {status}: {text[-5000:]}"
        return text

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE_SECONDS)

    def begin(self, body: Json | bytes, headers: str = "", length: int | None = None) -> socket.socket:
        """Sends a chat completion request, or with `length` the first part of one, and reads nothing."""
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        head = f"POST {COMPLETIONS} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n{headers}"
        connection = self.connect()
        connection.sendall(f"{head}Content-Length: {length or len(data)}\r\n\r\n".encode() + data)
        return connection

    def request(self, method: str, path: str, body: bytes | Iterable[bytes] | None = None, **headers: str) -> Reply:
        """A header is named as in Content_Type. A body that is not bytes goes in chunks."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)
        try:
            connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
            return Reply.of(connection.getresponse())
        finally:
            connection.close()

    def post(self, body: Json | bytes | Iterable[bytes], **headers: str) -> Reply:
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        return self.request("POST", COMPLETIONS, data, **{"Content_Type": "application/json"} | headers)

    def health(self) -> Json:
        return self.request("GET", "/health").json()
