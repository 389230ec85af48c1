import threading

import pytest

from gnbias.base.errors import InputError
from gnbias.base.jobs import Job, JobState
from tests.base.worker_functions import refuse, start_a_child


def test_a_job_says_why_it_failed_and_can_be_cancelled_at_once():
    job = Job("Refusing", lambda job: job.call(refuse))
    job.wait()
    assert (job.state, job.outcome) == (JobState.FAILED, "row 3 is wrong")
    job = Job("Sleeping", lambda job: job.call(start_a_child, 0))
    job.cancel()
    assert job.state is JobState.CANCELLED


def test_what_is_committed_is_finished():
    committed, go_on = threading.Event(), threading.Event()

    def work(job):
        job.commit("Storing")
        committed.set()
        go_on.wait()
        return "Stored."

    job = Job("Loading", work)
    committed.wait()
    with pytest.raises(InputError, match="can no longer be cancelled"):
        job.cancel()
    go_on.set()
    job.wait()
    assert (job.state, job.outcome) == (JobState.DONE, "Stored.")
