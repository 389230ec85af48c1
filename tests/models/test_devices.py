"""Every GPU here is simulated."""

import logging
import os
from unittest.mock import Mock

import pytest
import torch

from gnbias.base.errors import GnbiasError
from gnbias.models import devices


@pytest.fixture(autouse=True)
def listed_gpu(tmp_path, monkeypatch, caplog):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: Made up'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(
        devices, "PartialState", Mock(return_value=Mock(device=torch.device("cpu")))
    )
    caplog.set_level(logging.INFO, "gnbias")
    devices.processes.cache_clear()
    yield
    devices.processes.cache_clear()


@pytest.mark.parametrize(("visible", "warnings"), [("0", 1), ("", 0)])
def test_the_device_and_an_unused_gpu_are_named_once(monkeypatch, caplog, visible, warnings):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert devices.device() == devices.device()
    assert caplog.messages.count("Device: cpu") == 1
    assert caplog.text.count("cannot use this machine's GPU") == warnings


def test_a_gpu_that_runs_no_kernel_is_found_before_any_work(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", Mock(side_effect=RuntimeError("no kernel image\nmore")))
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(GnbiasError, match="no kernel image"):
        devices.device()
    monkeypatch.delenv("WORLD_SIZE")
    devices.device()
    assert devices.PartialState.call_args.kwargs["cpu"]
    assert "GPU (no kernel image)" in caplog.text
