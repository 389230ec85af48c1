"""A stand-in for the hub's services, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class JsonServer(ThreadingHTTPServer):
    def __init__(self, answer):
        """`answer` takes a path and the headers, and gives a status and a value."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.answer, self.requests = f"http://127.0.0.1:{self.server_port}", answer, []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        status, value = self.server.answer(self.path, self.headers)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    do_POST = do_GET

    def log_message(self, *details):
        pass
