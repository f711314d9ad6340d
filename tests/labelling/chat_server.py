"""A chat server on loopback that follows a script."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def reply(content, finish_reason="stop"):
    return 200, {}, {"choices": [{"message": {"content": content}, "finish_reason": finish_reason}]}


def triples(*keys):
    return json.dumps({"triples": [{"subject": s, "predicate": p, "object": o} for s, p, o in keys]})


def first_causes_last(text):
    return reply(triples((text.split()[0], "causes", text.split()[-1])))


class ChatServer(ThreadingHTTPServer):
    """`script` gives a request's status, headers and body. Each request is kept, with its `headers`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.requests = f"http://127.0.0.1:{self.server_port}/v1", []
        self.script = lambda text, request: first_causes_last(text)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def texts(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    def answer_with(self, *responses):
        """These responses in turn, and then sound ones."""
        left = list(responses)
        self.script = lambda text, request: left.pop(0) if left else first_causes_last(text)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request | {"headers": self.headers, "path": self.path})
        status, headers, body = self.server.script(request["messages"][-1]["content"], request)
        content = json.dumps(body).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in ({"content-length": len(content)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass
