"""A stand-in for COCO's server, on loopback, and a short way to write a data set."""

import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from gnbias.data.captions import samples


def write_dataset(dataset, rewrite, out):
    """`rewrite` is given each image's id with each of its captions."""
    stream = (
        replace(each, captions=tuple(rewrite(each.id, text) for text in each.captions))
        for each in samples.samples(dataset)
    )
    return samples.write_dataset(dataset, stream, out)


class CocoServer(ThreadingHTTPServer):
    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {
            f"/{path.relative_to(root)}": path.read_bytes() for path in root.glob("*/*.jpg")
        }
        self.files["/annotations/annotations_trainval2017.zip"] = zipped(root, "annotations")
        self.files["/zips/val2017.zip"] = zipped(root, "val2017")
        self.faults = []  # one for each of the next requests: a status, or "cut"
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)


def zipped(root, folder):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for path in (root / folder).iterdir():
            archive.write(path, f"{folder}/{path.name}")
        for name in ("../outside.json", f"{folder}/../../outside.json", "/outside.json"):
            archive.writestr(name, "must not be unpacked")
    return content.getvalue()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.requests.append((self.path, start))
        fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, int) or self.path not in self.server.files:
            return self.send_error(fault or 404)
        body = self.server.files[self.path][start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

    def log_message(self, *details):
        pass
