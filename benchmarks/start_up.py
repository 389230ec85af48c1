"""From the command to a first page that shows an example, against a bare Gradio app's first page.

python -m benchmarks.start_up [options of gnbias serve]
"""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser

from benchmarks.harness import GNBIAS, Server, chromium, report

_RUNS = 7
_BARE = """
import sys
import gradio as gr
with gr.Blocks(analytics_enabled=False) as app:
    gr.Markdown("# Ready")
app.launch(server_port=int(sys.argv[1]), ssr_mode=False)
"""


def seconds_until(selector: str, server: Server, browser: Browser) -> float:
    with browser.new_context() as context:
        page, start = context.new_page(), time.perf_counter()
        with server:
            page.goto(server.url, wait_until="commit")
            page.wait_for_function("(s) => document.querySelector(s)", arg=selector)
            return time.perf_counter() - start


def main() -> None:
    runs = []
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        bare = Server([sys.executable, "-c", _BARE], Path(scratch))
        gnbias = Server([*GNBIAS, "serve", *sys.argv[1:], "--port"], Path(scratch))
        for _ in range(_RUNS):
            other = seconds_until("h1", bare, browser)
            runs.append((other, seconds_until("#final-caption", gnbias, browser)))
    ratios = sorted(own / other for other, own in runs)
    report(
        {
            "runs": _RUNS,
            "bare_seconds": median(each for each, _ in runs),
            "gnbias_seconds": median(each for _, each in runs),
            "ratio": median(ratios),
            "ratio_range": [ratios[0], ratios[-1]],
        }
    )


if __name__ == "__main__":
    main()
