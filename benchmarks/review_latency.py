"""From a key press to the next picture in Chromium, beside Potato on the same pictures.

    python -m benchmarks.review_latency COCO_DIR PATH/TO/bin/potato

Potato (potato-annotation on PyPI) goes in a venv of its own. It is set to advance on the key, with
no delay. One probe times both: from the key's event to the first frame that has the next picture.
"""

import argparse
import json
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from playwright.sync_api import Page

from benchmarks.harness import Server, chromium, report, sit_down, study_server
from gnbias.data.captions.reading import read_dataset

_PRESSES = 100
_WARM_UP = 5
_LOOK_MS = 250  # a very quick reviewer
# Its state is in sessionStorage, because Potato loads a new page for each picture.
_PROBE = """
const shown = () => {
  const potato = document.querySelector("img[data-source-url]");
  if (potato) return potato.complete && potato.naturalWidth && potato.offsetParent && potato.src;
  return document.querySelector("[data-image]")?.dataset.image;
};
addEventListener("keydown", (event) => {
  sessionStorage.pressed = JSON.stringify([performance.timeOrigin + event.timeStamp, shown()]);
  delete sessionStorage.took;
}, true);
(function frame() {
  const [time, before] = JSON.parse(sessionStorage.pressed ?? "[]");
  if (time && !sessionStorage.took && shown() && shown() !== before) {
    sessionStorage.took = performance.timeOrigin + performance.now() - time;
  }
  requestAnimationFrame(frame);
})();
"""


def potato_server(program: Path, pictures: list[Path], folder: Path) -> Server:
    (folder / "media").mkdir()
    for path in pictures:
        shutil.copy(path, folder / "media")
    rows = [{"id": path.stem, "text": "", "image": f"/media/{path.name}"} for path in pictures]
    (folder / "data.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    scheme = {
        "annotation_type": "radio",
        "name": "appears",
        "description": "How does this person appear?",
        "labels": ["male", "female", "indeterminate"],
        "sequential_key_binding": True,
    }
    config = {
        "annotation_task_name": "latency",
        "task_dir": ".",
        "output_annotation_dir": "out",
        "data_files": ["data.jsonl"],
        "item_properties": {"id_key": "id", "text_key": "text"},
        "instance_display": {"fields": [{"key": "image", "type": "image"}]},
        "annotation_schemes": [scheme],
        "review_mode": {"enabled": True, "auto_advance": True, "delay_ms": 0},
        "user_config": {"allow_all_users": True},
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    return Server([program, "start", "config.yaml", "--host", "127.0.0.1", "-p"], folder)


def sit_down_in_potato(page: Page, server: Server, name: str) -> None:
    account = {"action": "signup", "email": name, "pass": "simulated-reviewer"}
    page.request.post(f"{server.url}/register", form=dict(account))
    page.goto(server.url)
    page.wait_for_selector("img[data-source-url]")


def time_presses(page: Page, delay_ms: int) -> dict[str, float]:
    network = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    session.send("Network.emulateNetworkConditions", {**network, "latency": delay_ms})
    times = []
    for number in range(_WARM_UP + _PRESSES):
        page.wait_for_load_state()
        page.wait_for_timeout(_LOOK_MS)
        page.keyboard.press(str(1 + number % 3))
        times.append(float(page.wait_for_function("sessionStorage.took", polling=50).json_value()))
    median, p95 = np.percentile(times[_WARM_UP:], [50, 95])
    return {"p50_ms": float(median), "p95_ms": float(p95)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path)
    parser.add_argument("potato", type=Path)
    options = parser.parse_args()
    dataset, figures = read_dataset(options.coco), {}
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        ours = study_server(dataset, Path(scratch))
        with closing(sqlite3.connect(Path(scratch) / "db/gnbias.sqlite")) as connection:
            order = """SELECT name FROM tasks JOIN items ON items.id = item_id
                JOIN images ON images.id = image_id ORDER BY place LIMIT 150"""
            pictures = [dataset.images[each].path for (each,) in connection.execute(order)]
        with ours, potato_server(options.potato.absolute(), pictures, Path(scratch)) as potato:
            while "No captions for now" not in ours.log.read_text():  # torch is being imported
                time.sleep(0.5)
            for delay in (0, 100):
                timed = {}
                for tool, server, enter in (
                    ("gnbias", ours, sit_down),
                    ("potato", potato, sit_down_in_potato),
                ):
                    with browser.new_context(viewport={"width": 1360, "height": 900}) as context:
                        context.add_init_script(_PROBE)
                        enter(page := context.new_page(), server, f"simulated{delay}")
                        timed[tool] = time_presses(page, delay)
                ratio = timed["potato"]["p95_ms"] / timed["gnbias"]["p95_ms"]
                figures[f"delay_{delay}_ms"] = {**timed, "times_faster_at_p95": ratio}
    report({"presses": _PRESSES, **figures})


if __name__ == "__main__":
    main()
