"""A small HTTP server on loopback, for fakes and for servers that misbehave."""

import json
import ssl
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import httpx

HANG_UP = object()


@dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str]
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def params(self):
        form = self.body.decode() if "form" in self.headers.get("content-type", "") else ""
        return dict(parse_qsl(urlsplit(self.target).query) + parse_qsl(form))

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Web:
    url: str
    requests: list[Request] = field(default_factory=list)


@contextmanager
def serve(answer, tls=None):
    """`answer(request)` gives (status, body), (status, body, headers) or HANG_UP."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            web.requests.append(request := Request(self.command, self.path, headers, body))
            if (reply := answer(request)) is HANG_UP:
                return
            status, body, *more = reply
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **(more[0] if more else {})}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self):
            with suppress(ConnectionError):  # The client may have given up.
                self.respond()

        do_POST = do_GET

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size, daemon_threads = 64, False

    with Server(("127.0.0.1", 0), Handler) as server:
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        web = Web(f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}")
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        try:
            yield web
        finally:
            server.shutdown()
            thread.join()


@contextmanager
def relay(upstream, alter=lambda request, reply: reply):
    """Passes each request to another loopback server. `alter` may change or drop the reply."""
    with httpx.Client(base_url=upstream, trust_env=False, timeout=60) as client:

        def answer(request):
            kept = ("authorization", "content-type")
            headers = {name: value for name, value in request.headers.items() if name in kept}
            got = client.request(
                request.method, request.target, headers=headers, content=request.body
            )
            link = {"Link": got.headers["link"]} if "link" in got.headers else {}
            return alter(request, (got.status_code, got.content, link))

        with serve(answer) as web:
            yield web
