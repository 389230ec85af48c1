import pytest
import torch

from gnbias.base.errors import GnbiasError
from gnbias.training.loop import Task, fit
from gnbias.training.recipe import Schedule

SCHEDULE = Schedule(epochs=5, batch_size=8, learning_rate=0.05, weight_decay=0.01)


def regression(validate=None, scale=1.0):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Dropout(0.1), torch.nn.Linear(3, 1))
    x = torch.randn(64, 3)

    def loss(inputs):
        return scale * (network(inputs)[:, 0] - inputs.sum(1)).square().mean()

    return Task(
        "line",
        network,
        lambda: torch.randperm(64).split(8),
        lambda mine, _: [x[mine]],
        loss,
        validate,
    )


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path):
    epochs = []

    def interrupt_once():
        epochs.append(1)
        if len(epochs) == 3:
            raise KeyboardInterrupt
        return 0.0

    with pytest.raises(KeyboardInterrupt):
        fit(regression(interrupt_once), SCHEDULE, seed=1, checkpoint=tmp_path / "run")
    resumed, whole = regression(interrupt_once), regression(lambda: 0.0)
    history = fit(resumed, SCHEDULE, seed=1, checkpoint=tmp_path / "run")
    assert history == fit(whole, SCHEDULE, seed=1)
    assert history[-1]["loss"] < history[0]["loss"] / 2
    assert len(epochs) == 6
    assert torch.equal(resumed.network[1].weight, whole.network[1].weight)


def test_the_best_epoch_is_kept():
    weights = []

    def best_at_second_epoch():
        weights.append(task.network[1].weight.clone())
        return -abs(len(weights) - 2)

    task = regression(best_at_second_epoch)
    fit(task, SCHEDULE, seed=1)
    assert torch.equal(task.network[1].weight, weights[1])
    assert not torch.equal(weights[1], weights[-1])


def test_divergence_is_an_error():
    with pytest.raises(GnbiasError, match="diverged"):
        fit(regression(scale=float("nan")), SCHEDULE, seed=1)
