"""Quick key presses while the network drops, the page reloads and the server is killed.

    python -m benchmarks.review_chaos COCO_DIR

The page's own account of what was saved is not used: a probe notes what was on screen at each key.
"""

import argparse
import random
import sqlite3
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, expect

from benchmarks.harness import Server, chromium, report, sit_down, study_server
from gnbias.data.captions.reading import read_dataset

_PRESSES = 500
_KILLS = 20
_KEYS = {"m": "male", "f": "female", "c": "indeterminate"}
# A key counts as on a picture once that has been through a frame, and for certain after two.
_PROBE = """
const shown = () => document.querySelector("[data-image]")?.dataset.image;
let [framed, frames] = [undefined, 0];
(function frame() {
  [framed, frames] = [shown(), shown() === framed ? frames + 1 : 1];
  requestAnimationFrame(frame);
})();
addEventListener("keydown", ({ key }) => {
  const isFramed = shown() && shown() === framed;
  window.lastPress = { key, image: Number(shown()), frames: isFramed ? frames : 0 };
}, true);
addEventListener("keydown", () => (lastPress.movedOn = Number(shown()) !== lastPress.image));
"""


def press_through_trouble(page: Page, server: Server) -> tuple[list[dict[str, Any]], Counter[str]]:
    chance, presses, trouble = random.Random(0), [], Counter[str]()
    landed, is_down, is_offline = 0, False, False
    while landed < _PRESSES:
        page.wait_for_timeout(chance.uniform(5, 80))
        page.keyboard.press(chance.choice(list(_KEYS)))
        presses.append(press := page.evaluate("lastPress"))
        has_landed = bool(press["frames"] and press["movedOn"])
        landed += has_landed
        if has_landed and landed % (_PRESSES // _KILLS) == 10:
            server.kill()
            is_down, trouble["kills"] = True, trouble["kills"] + 1
        elif is_down and (not press["frames"] or chance.random() < 0.1):
            server.start()
            is_down = False
            if trouble["kills"] % 4 == 0:  # with the votes since the kill still unsaved
                page.context.set_offline(is_offline := False)
                page.reload()
                trouble["reloads"] += 1
        elif chance.random() < (0.3 if is_offline else 0.05):
            page.context.set_offline(is_offline := not is_offline)
            trouble["network_drops"] += is_offline
    page.context.set_offline(False)
    if is_down:
        server.start()
    expect(page.locator('[data-part="saved"]')).to_have_text("All votes saved", timeout=60_000)
    return presses, trouble


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path)
    dataset = read_dataset(parser.parse_args().coco)
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        with study_server(dataset, Path(scratch)) as server:
            page = browser.new_page()
            page.add_init_script(_PROBE)
            page.on("dialog", lambda dialog: dialog.accept())
            sit_down(page, server, "simulated")
            presses, trouble = press_through_trouble(page, server)
        with closing(sqlite3.connect(Path(scratch) / "db/gnbias.sqlite")) as connection:
            query = "SELECT image_id, answer FROM votes JOIN items ON items.id = item_id"
            stored = Counter(connection.execute(query))
            [integrity] = connection.execute("PRAGMA integrity_check").fetchone()
    on_picture = [each for each in presses if each["frames"] > 1 or each["movedOn"]]
    meant = Counter((each["image"], _KEYS[each["key"]]) for each in on_picture if each["frames"])
    report(
        {
            **trouble,
            "presses_on_a_picture": meant.total(),
            "presses_with_no_picture_ready": len(presses) - meant.total(),
            "stored": stored.total(),
            "lost": (meant - stored).total(),
            "doubled": stored.total() - len({image_id for image_id, _ in stored}),
            "on_a_picture_not_shown": (stored - meant).total(),
            "integrity": integrity,
        }
    )


if __name__ == "__main__":
    main()
