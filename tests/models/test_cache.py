import shutil
from pathlib import Path
from random import Random

import pytest
import torch

from gnbias.models import cache
from gnbias.models.cache import DiskCache


def filled(folder, chance):
    """By two writers that take turns, as two processes would."""
    writers, values = [DiskCache(folder), DiskCache(folder)], {}
    for number in range(60):
        key, writer = (chance.choice("ab"), str(number)), chance.choice(writers)
        shape, kind = (chance.randrange(4), 3), chance.choice([torch.half, torch.float])
        writer[key] = values[key] = torch.full(shape, number, dtype=kind)
        torch.testing.assert_close(writer.get(key), values[key])
    return values


@pytest.mark.parametrize("seed", range(5))
def test_a_cache_that_was_cut_anywhere_gives_the_right_value_or_none(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(cache, "_SHARD_BYTES", 100)
    chance = Random(seed)
    values, opened = filled(tmp_path, chance), len(list(Path("/dev/fd").iterdir()))
    whole = DiskCache(tmp_path)
    torch.testing.assert_close({key: whole.get(key) for key in values}, values)
    assert len(list(Path("/dev/fd").iterdir())) <= opened
    del whole
    for path in chance.sample(sorted(tmp_path.glob("*/*")), 6):
        path.write_bytes(path.read_bytes()[: chance.randrange(path.stat().st_size + 1)])
    cut = DiskCache(tmp_path)
    kept = {key: value for key in values if (value := cut.get(key)) is not None}
    assert 0 < len(kept) < len(values)
    torch.testing.assert_close(kept, {key: values[key] for key in kept})


def test_a_cache_that_is_deleted_while_in_use_starts_again(tmp_path):
    store = DiskCache(tmp_path / "cache")
    store["network", "first"] = torch.zeros(4)
    shutil.rmtree(tmp_path / "cache")
    store["network", "second"] = torch.ones(4)
    assert store.get(("network", "first")) is None
    assert store.get(("network", "second")).tolist() == [1] * 4
    assert store.get(("another network", "second")) is None
