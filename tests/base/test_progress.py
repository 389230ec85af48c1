from types import SimpleNamespace

from gnbias.base import progress
from gnbias.base.progress import Step, begin, expect, listening, track


def test_the_time_left_covers_later_rounds_and_stages_at_the_measured_speed(monkeypatch):
    clock, steps = SimpleNamespace(now=0), []
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with listening(steps.append):
        expect({"First": 10, "Second": 100})
        begin("First")
        for item in track(range(10), "Encoding", cost=0.5):
            clock.now += 2 if item else 60  # loading a network is not taken for the speed
            list(track(range(3), "An inner loop"))
        assert steps[-1] == Step("First", 9, 10, 1 * 2 + 100 * 4)
        begin("Second")
        for _ in track(range(5), "Epoch 2/4", rounds=(1, 4)):
            clock.now += 1
    assert steps[-1] == Step("Second", 9, 20, 11)
