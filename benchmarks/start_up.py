"""From starting the app to its first page in Chromium, against importing Gradio and nothing else.

python -m benchmarks.start_up [options of gnbias serve]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.harness import GNBIAS, Server, chromium, report

_RUNS = 3


def main() -> None:
    runs = []
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        for _ in range(_RUNS):
            start = time.perf_counter()
            subprocess.run([sys.executable, "-c", "import gradio"], check=True)
            page, imported = browser.new_page(), time.perf_counter() - start
            start = time.perf_counter()
            with Server([*GNBIAS, "serve", *sys.argv[1:], "--port"], Path(scratch)) as server:
                page.goto(server.url, wait_until="commit")
                served = time.perf_counter() - start
                page.get_by_role("button", name="Astronaut").wait_for()
                runs.append((imported, served, time.perf_counter() - start))
            page.close()
    imported, served, drawn = map(median, zip(*runs, strict=True))
    figures = {"import_gradio_seconds": imported, "served_seconds": served, "drawn_seconds": drawn}
    report({**figures, "ratio": drawn / imported})


if __name__ == "__main__":
    main()
