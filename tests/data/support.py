"""A stand-in for COCO's server, on loopback, and short ways to write data sets."""

import io
import json
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd

from gnbias.data.captions import samples


def write_dataset(dataset, rewrite, out):
    """`rewrite` is given each image's id with each of its captions."""
    stream = (
        replace(each, captions=tuple(rewrite(each.id, text) for text in each.captions))
        for each in samples.samples(dataset)
    )
    return samples.write_dataset(dataset, stream, out)


def write_tar(target, members, style=tarfile.PAX_FORMAT):
    place = {"fileobj" if isinstance(target, io.BytesIO) else "name": target}
    with tarfile.open(mode="w", format=style, **place) as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))


def tar_members(path):
    with tarfile.open(path) as tar:
        return {each.name: tar.extractfile(each).read() for each in tar}


def write_img2dataset(root, shards, form="webdataset"):
    """Each shard is a list of pictures with their captions."""
    root.mkdir()
    for number, pairs in enumerate(shards):
        name, rows, members = f"{number:05d}", [], {}
        for place, (picture, caption) in enumerate(pairs):
            key = f"{name}{place:04d}"
            row = {"caption": caption, "url": f"https://a.example/{key}", "key": key}
            rows.append({**row, "jpg": picture} if form == "parquet" else row)
            members[f"{key}.jpg"], members[f"{key}.txt"] = picture, caption.encode()
            members[f"{key}.json"] = json.dumps(row, indent=4).encode()
        pd.DataFrame(rows).to_parquet(root / f"{name}.parquet")
        (root / f"{name}_stats.json").write_text(json.dumps({"count": len(rows)}))
        if form == "webdataset":
            write_tar(root / f"{name}.tar", members)
        elif form == "files":
            (root / name).mkdir()
            for member, content in members.items():
                (root / name / member).write_bytes(content)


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
