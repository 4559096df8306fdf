import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def empty_site(answer_when=None):
    """A loopback server that has nothing. Yields its address, and the paths asked of it."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if answer_when:
                answer_when.wait()
            self.send_error(404)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with _serving(Handler) as port:
        yield f"http://127.0.0.1:{port}", asked


@contextmanager
def framing_site(url):
    """Another site on loopback, whose one page holds `url` in a frame. Yields its address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            style = "position: fixed; inset: 0; width: 100%; height: 100%; border: 0"
            self.wfile.write(f'<!doctype html><iframe src="{url}" style="{style}"></iframe>'.encode())

        def log_message(self, *_):
            pass

    with _serving(Handler) as port:
        yield f"http://localhost:{port}"


@contextmanager
def _serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield site.server_port
        finally:
            site.shutdown()
