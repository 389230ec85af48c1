import errno
import os
import pickle
import shutil
from pathlib import Path
from random import Random

import numpy as np
import pytest

from gnbias.base.digests import digest
from gnbias.base.errors import InputError
from gnbias.models.cache import LIMIT, Cached, DiskCache, MemoryCache
from gnbias.models.networks import Lazy


def counting(seen):
    return Lazy(
        "upper", lambda: lambda texts: [seen.append(each) or each.upper() for each in texts]
    )


def filled(folder, chance):
    """By two writers that take turns, as two processes would."""
    writers, values = [DiskCache(folder), DiskCache(folder)], {}
    for number in range(60):
        shape, kind = (chance.randrange(4), 3), chance.choice([np.float16, np.float32])
        value = chance.choice([np.full(shape, number, kind), "é\ud800" * (number % 3)])
        chance.choice(writers)[digest(number)] = values[digest(number)] = value
    return values


@pytest.mark.parametrize("seed", range(5))
def test_a_cache_that_is_damaged_anywhere_gives_the_right_value_or_none(tmp_path, seed):
    chance = Random(seed)
    values = filled(tmp_path, chance)
    np.testing.assert_equal({key: DiskCache(tmp_path).get(key) for key in values}, values)
    cut, flipped, swapped, other = chance.sample(sorted(tmp_path.glob("*/*")), 4)
    cut.write_bytes(cut.read_bytes()[: chance.randrange(cut.stat().st_size)])
    content = bytearray(flipped.read_bytes())
    content[chance.randrange(len(content))] ^= 1 << chance.randrange(8)
    flipped.write_bytes(content)
    swapped.write_bytes(other.read_bytes())
    kept = {key: value for key in values if (value := DiskCache(tmp_path).get(key)) is not None}
    assert len(kept) == len(values) - 3
    np.testing.assert_equal(kept, {key: values[key] for key in kept})


def test_a_model_computes_only_what_is_new_or_damaged(tmp_path):
    seen = []
    model = Cached(counting(seen), DiskCache(tmp_path))
    assert model(["a", "", "a"]) == ["A", "", "A"]
    assert model(["b", ""]) == ["B", ""]
    assert seen == ["a", "", "b"]
    for path in tmp_path.glob("*/*"):
        path.write_bytes(b"")
    assert model(["a"]) == model(["a"]) == ["A"]
    shutil.rmtree(tmp_path)
    assert model(["a"]) == model(["a"]) == ["A"]
    assert seen[3:] == ["a", "a"]


def test_a_full_disk_costs_only_the_cache(tmp_path, monkeypatch, caplog):
    def full(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    assert Cached(counting([]), DiskCache(tmp_path))(["a", "b"]) == ["A", "B"]
    assert caplog.text.count("no space left on device. Going on without the cache") == 1
    assert list(tmp_path.glob("*/*")) == []


def test_the_oldest_outputs_make_room_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setenv(LIMIT, str(4096 * 8 * 4096 / 1e9))  # eight small files in each folder
    cache, keys = DiskCache(tmp_path), [f"abc{n}" for n in range(20)]
    for age, key in enumerate(keys):
        cache[key] = key
        os.utime(tmp_path / "abc" / key[3:], (age, age))
    assert [key for key in keys if key in cache] == keys[-8:]
    monkeypatch.setenv(LIMIT, "lots")
    with pytest.raises(InputError, match="GNBIAS_CACHE_GB must be a number"):
        DiskCache(tmp_path)


def test_memory_keeps_the_newest_and_pickles_empty():
    cache = MemoryCache()
    for number in range(5000):
        cache[str(number)] = "text"
    assert ("0" in cache, "4999" in cache) == (False, True)
    assert "4999" not in pickle.loads(pickle.dumps(cache))
