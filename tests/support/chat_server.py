"""A loopback stand-in for a server of OpenAI's chat protocol. The tests and a benchmark share it."""

import base64
import io
import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image

MODEL = "large/model"
KEY = "sk-a-key-for-tests-and-nothing-else"


@dataclass(frozen=True)
class Call:
    path: str
    headers: dict
    body: dict

    @property
    def instructions(self):
        return self.body["messages"][0]["content"]

    @property
    def picture(self):
        url = self.body["messages"][1]["content"][0]["image_url"]["url"]
        return Image.open(io.BytesIO(base64.b64decode(url.removeprefix("data:image/jpeg;base64,"))))

    @property
    def evidence(self):
        """The meme's `words` and `post`."""
        return json.JSONDecoder().raw_decode(self.body["messages"][1]["content"][1]["text"])[0]


@dataclass(frozen=True)
class Reply:
    """With `drips`, the body comes a byte at a time. A `length` that is too great breaks the reply off."""

    body: bytes = b"{}"
    status: int = 200
    headers: tuple = ()
    drips: bool = False
    length: int | None = None


def says(content, finish_reason="stop", **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish_reason}
    return Reply(json.dumps({"choices": [choice]}).encode())


def gives(chance, reason="It mocks a group.", **details):
    return says(json.dumps({"reason": reason, "chance": chance, **details}))


class ChatServer(ThreadingHTTPServer):
    """`reply` is a `Reply`, or a function from a `Call` to one. Calls hang while `open` is cleared."""

    request_queue_size = 128

    def __init__(self, reply=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.open, self.closed = threading.Event(), threading.Event()
        self.reset(reply)

    def reset(self, reply=None):
        self.reply, self.calls = reply or gives(90), []
        self.open.set()

    def environment(self):
        return {"MEME_MODELS_OPINION_URL": self.url, "MEME_MODELS_OPINION_KEY": KEY}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.open.set()
        self.closed.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, headers = self.server, {name.lower(): value for name, value in self.headers.items()}
        call = Call(self.path, headers, json.loads(self.rfile.read(int(headers["content-length"]))))
        server.calls.append(call)
        server.open.wait()
        reply = server.reply(call) if callable(server.reply) else server.reply
        with suppress(OSError):
            self.send_response(reply.status)
            length = reply.length or len(reply.body)
            for name, value in (
                ("Content-Type", "application/json"),
                ("Content-Length", length),
                *reply.headers,
            ):
                self.send_header(name, value)
            self.end_headers()
            for at in range(len(reply.body)) if reply.drips else ():
                self.wfile.write(reply.body[at : at + 1])
                server.closed.wait(0.2)
            self.wfile.write(b"" if reply.drips else reply.body)

    def log_message(self, *_):
        pass
