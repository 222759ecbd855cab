"""A loopback server that mocks a model hub: it serves files by name and supports range requests."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        start_offset = (
            int(self.headers.get("Range", "bytes=0-")[6:-1]) if hub.supports_ranges else 0
        )
        hub.requests.append((self.path, start_offset))
        if (content := hub.files.get(self.path.rpartition("/")[2])) is None:
            self.send_error(404)
            return
        self.send_response(206 if hub.supports_ranges else 200)
        self.send_header("Content-Length", str(len(content) - start_offset))
        self.end_headers()
        self.wfile.write(
            content[start_offset:][
                : hub.truncation_offsets.pop(0) if hub.truncation_offsets else None
            ]
        )

    def log_message(self, *_):
        pass


class HubServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.requests, self.supports_ranges = {}, [], True
        self.truncation_offsets = []
        """A queue of byte counts at which the next response bodies are truncated."""
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Ignore the broken pipe of a cancelled download."""
