"""A running job, as the page shows it: see job.html and panel.js."""

import math

from gnbias.base.jobs import Job
from gnbias.ui.api import Reply


def job_progress(job: Job | None) -> Reply | None:
    """None unless it is running."""
    if not (job and job.is_running):
        return None
    step = job.step
    return {
        "step": step.text,
        "done": step.done,
        "total": step.total,
        "left": _time_left(job.seconds_left),
        "can_cancel": job.can_cancel,
    }


def _time_left(seconds: float | None) -> str:
    if seconds is None:
        return ""
    minutes = math.ceil(seconds / 60)
    if minutes <= 1:
        return "Under a minute left."
    return (
        f"About {minutes} minutes left."
        if minutes < 100
        else f"About {minutes / 60:.1f} hours left."
    )
