"""Every GPU here is simulated."""

import logging
import os
from unittest.mock import Mock

import pytest
import torch

from gnbias.base.errors import GnbiasError
from gnbias.base.threads import ahead
from gnbias.models import devices


@pytest.fixture(autouse=True)
def listed_gpu(tmp_path, monkeypatch, caplog):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: Made up'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    caplog.set_level(logging.INFO, "gnbias")
    devices._own_device.cache_clear()
    yield
    devices._own_device.cache_clear()


@pytest.mark.parametrize(("visible", "warnings"), [("0", 1), ("", 0)])
def test_the_device_and_an_unused_gpu_are_named_once(monkeypatch, caplog, visible, warnings):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert set(ahead(lambda _: devices.device(), range(8), threads=8)) == {"cpu"}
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
    assert devices.device() == "cpu"
    assert "GPU (no kernel image)" in caplog.text


def test_apples_gpu_is_passed_over_for_the_8_bit_copies(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert (devices.device(), devices.precision(allows_int8=True)) == ("cpu", "int8")


@pytest.mark.parametrize(
    ("generation", "float32", "expected"),
    [(9, "", "bfloat16"), (7, "", "float32"), (9, "1", "float32")],
)
def test_a_gpu_computes_in_bfloat16_if_it_can(monkeypatch, generation, float32, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (generation, 0))
    monkeypatch.setenv(devices.FLOAT32, float32)
    with devices.computing_on("cuda"):
        assert devices.precision(allows_int8=True) == expected
