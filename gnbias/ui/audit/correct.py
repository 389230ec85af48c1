"""The Audit page's form that corrects a captions file."""

from collections.abc import Mapping
from contextlib import closing

import gradio as gr

from gnbias.base.errors import InputError
from gnbias.base.worker import Limits, Worker
from gnbias.correction.results import Policy
from gnbias.data.dataset import Dataset, DatasetImage
from gnbias.data.file_kinds import Kind
from gnbias.data.ids import ImageId
from gnbias.data.pictures.images import MAX_BYTES
from gnbias.ui.audit import correct_job as steps
from gnbias.ui.audit.picked import in_dataset
from gnbias.ui.rendering import render
from gnbias.ui.report_form import MOST_FILES, ReportForm, Submission, Work, report_block, result_of
from gnbias.ui.state import AppState

LIMITS = Limits(megabytes=4000, seconds=1200, reply_megabytes=48)
# A line of its own, so that no audit waits behind hundreds of pictures.
_QUEUE = {"concurrency_id": "corrections", "concurrency_limit": 1}
_POLICIES = [
    ("neutral: take every gender out; needs no pictures", Policy.NEUTRAL.value),
    ("verify: keep a gender only if the picture supports it", Policy.VERIFY.value),
    ("thesis: write the gender that the picture suggests", Policy.THESIS.value),
]
_UPLOADED, _LOADED = "uploaded", "loaded"
_PLACES = [("The box “Pictures”", _UPLOADED), ("The loaded data set", _LOADED)]


class CorrectForm:
    """Builds itself into the Blocks that is open."""

    def __init__(self, app: gr.Blocks, state: AppState) -> None:
        self._state = state
        form = ReportForm("correct")
        with gr.Accordion("Correct a captions file, and download it", open=False):
            with gr.Row():
                form.add_box(
                    "captions",
                    "Captions",
                    Kind.CAPTIONS,
                    f"A sheet, JSON or Parquet, of up to {steps.MAX_FILE_MEGABYTES} MB and "
                    f"{steps.MAX_CAPTIONS:,} captions. You get it back in its own layout.",
                )
                form.add_box(
                    "pictures",
                    "Pictures",
                    Kind.PICTURES,
                    f"For verify and thesis: up to {MOST_FILES} pictures, or one zip of up to "
                    f"{MAX_BYTES // 2**20} MB. A run checks {steps.MAX_PICTURES} at most. A "
                    "caption whose picture is missing stays as it is, and is listed.",
                    most=MOST_FILES,
                )
            policy = gr.Radio(
                _POLICIES,
                value=Policy.VERIFY.value,
                label="Policy",
                info="“thesis” is the method of Bhargava and Forsyth (2019). Only it can add a "
                "gender.",
            )
            form.add_field("policy", policy)
            form.add_field(
                "place", gr.Radio(_PLACES, value=_UPLOADED, label="Find the pictures in")
            )
            form.add_columns({"captions": ""})
            form.add_buttons("Correct")
            report = report_block("corrected", with_rows=True)
        form.connect(
            app, report, self._run, failure="Nothing was corrected", queue=_QUEUE, may_confirm=True
        )

    def _run(self, run: Submission) -> Work[str]:
        if (policy := run.form.fields["policy"]) not in list(Policy):
            raise InputError("There is no such policy. Reload the page.")
        models, viewer = self._state.models, self._state.viewer(run.request)
        dataset = viewer.dataset
        folder = models.folder(models.default).path
        with closing(Worker(LIMITS)) as worker:
            wanted = yield from result_of(
                worker, steps.read_captions, run.form, Policy(policy), folder
            )
            judged: dict[ImageId, ImageId] = {}  # the study's ids, by the file's
            if wanted and run.form.fields["place"] == _LOADED:
                dataset = viewer.require_dataset(
                    "No data set is loaded. Upload the pictures instead."
                )
                images = _matched(wanted, dataset)
                found = yield from result_of(
                    worker, steps.use_loaded_pictures, images, dataset.name
                )
                judged = {each: images[each].id for each in found}
            elif wanted:
                found = yield from result_of(worker, steps.use_uploaded_pictures)
                judged = _in_study(found, dataset)
            # The downloads tell of every picture that was judged, and cannot leave one out.
            awaited = viewer.awaited()
            if (given_up := awaited & {*judged.values()}) and not run.is_confirmed:
                return render("audit/awaited", count=len(given_up))
            shown = _in_study((yield from result_of(worker, steps.correct_captions)), dataset)
            hidden = {n for n, own in shown.items() if own in awaited and n not in judged}
            html = yield from result_of(worker, steps.correction_html, hidden)
        seen = {*judged.values(), *(own for n, own in shown.items() if n not in hidden)}
        return html + viewer.sees_captions_of(seen)


def _matched(names: Mapping[ImageId, str], dataset: Dataset) -> dict[ImageId, DatasetImage]:
    """As `gnbias correct` matches them: a file name outranks an id."""
    index = dataset.index
    found = {n: index.find_file(name, n) if name else index.find(n) for n, name in names.items()}
    return {n: dataset.images[own] for n, own in found.items() if own in dataset.images}


def _in_study(captions: steps.Captions, dataset: Dataset | None) -> dict[ImageId, ImageId]:
    found = {n: in_dataset(n, texts, dataset) for n, texts in captions.items()}
    return {n: image.id for n, image in found.items() if image}
