"""Put the pages together and serve them."""

import logging

import gradio as gr
from gradio.components.navbar import Navbar

from gnbias.base.errors import InputError
from gnbias.coco.images import MAX_BYTES
from gnbias.reports.writing import STYLE_SHEETS
from gnbias.ui.compare_page import ComparePage
from gnbias.ui.rendering import STATIC, html_block, render
from gnbias.ui.shelf import ModelShelf
from gnbias.ui.study import Study
from gnbias.ui.study_pages import add_review_page, add_study_page, study_routes

log = logging.getLogger(__name__)

_UPLOAD_SECONDS = 1800  # how long Gradio keeps an upload


def build_app(shelf: ModelShelf, study: Study | None) -> gr.Blocks:
    app = gr.Blocks(
        title="gnbias", analytics_enabled=False, delete_cache=(_UPLOAD_SECONDS, _UPLOAD_SECONDS)
    )
    with app:
        _add_page_top(study)
        ComparePage(app, shelf, study)
    with app.route("Review", "/review"):
        _add_page_top(study)
        add_review_page(study)
    with app.route("Study", "/study"):
        _add_page_top(study)
        add_study_page(study)
    return app


def _add_page_top(study: Study | None) -> None:
    Navbar(main_page_name="Compare")
    if study and study.dataset.problems:
        html_block(render("skipped_files", problems=study.dataset.problems))


def _database_files(study: Study) -> list[str]:
    return [f"{study.database.path.resolve()}{suffix}" for suffix in ("", "-wal", "-shm")]


def _theme() -> gr.Theme:
    # Gradio bundles the whole of this font only in these two weights.
    plex = gr.themes.LocalFont("IBM Plex Sans", weights=(400, 700))
    font = (plex, "system-ui", "sans-serif")
    return gr.themes.Base(primary_hue="indigo", neutral_hue="stone", font=font).set(
        body_text_color_subdued="*neutral_600",
        body_text_color_subdued_dark="*neutral_400",
        block_title_text_color="*neutral_700",
        block_radius="10px",
        input_background_fill_dark="*neutral_900",
        button_secondary_background_fill_dark="*neutral_800",
    )


def run_app(
    shelf: ModelShelf, study: Study | None, *, host: str, port: int | None, open_browser: bool
) -> None:
    """Serve until interrupted."""
    if study and not study.gate.trusts_loopback:
        log.info("Reviewers need an invitation here: gnbias review invite NAME [--lead]")
    app = build_app(shelf, study)
    try:
        _, address, _ = app.launch(
            server_name=host,
            server_port=port,
            inbrowser=open_browser,
            prevent_thread_lock=True,
            quiet=True,
            theme=_theme(),
            css_paths=[*STYLE_SHEETS, *sorted(STATIC.glob("*.css"))],
            app_kwargs={"routes": study_routes(study, shelf) if study else []},
            blocked_paths=_database_files(study) if study else [],
            max_file_size=MAX_BYTES,
            footer_links=[],
            run_history=False,
            enable_monitoring=False,
            ssr_mode=False,
        )
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}:{port or 7860}; choose another --host or --port"
        ) from error
    log.info("gnbias is at %s (Ctrl-C stops it)", address)
    shelf.warm_up()
    app.block_thread()
