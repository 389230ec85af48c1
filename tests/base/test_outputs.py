import errno
import os
import stat
from pathlib import Path

import pytest

from gnbias.base.errors import InputError
from gnbias.base.outputs import NotInPlaceError, replacing, require_unused, write_json
from gnbias.cli.main import app


def write_folder(out, meanwhile=lambda: None):
    require_unused(out)
    with replacing(out) as folder:
        write_json(folder / "manifest.json", 1)
        write_json(folder / "part/weights.json", 2)
        meanwhile()


def files_in(folder):
    return {each.relative_to(folder).as_posix() for each in folder.rglob("*") if each.is_file()}


WHOLE = {"manifest.json", "part/weights.json"}


@pytest.mark.parametrize("name", ["../disk", ".", "../link"])
def test_an_empty_folder_is_filled_and_never_replaced(tmp_path, monkeypatch, name):
    disk = tmp_path / "disk"
    (disk / "lost+found").mkdir(parents=True)
    (tmp_path / "link").symlink_to(disk)
    monkeypatch.chdir(disk)
    before = disk.stat().st_ino, tmp_path.stat().st_mtime_ns
    write_folder(Path(name))
    # As for a mount point, which cannot be renamed and whose parent is on another disk.
    assert (disk.stat().st_ino, tmp_path.stat().st_mtime_ns) == before
    assert files_in(Path()) == WHOLE
    assert {each.name for each in disk.iterdir()} == {"lost+found", "manifest.json", "part"}
    with pytest.raises(InputError, match="already exists"):
        require_unused(Path(name))


def test_a_link_to_a_new_folder_stays_a_link(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "far/away")
    write_folder(tmp_path / "link")
    assert files_in(tmp_path / "far/away") == WHOLE


def test_finished_work_is_kept_whole_if_another_run_took_its_place(tmp_path):
    out = tmp_path / "out"
    with pytest.raises(NotInPlaceError, match=r"now holds another manifest\.json") as caught:
        write_folder(out, lambda: write_json(out / "manifest.json", "theirs"))
    assert files_in(Path(str(caught.value).rpartition(" is in ")[2])) == WHOLE
    assert files_in(out) == {"manifest.json"}
    assert "theirs" in (out / "manifest.json").read_text()


def test_a_failed_write_names_the_destination_and_leaves_the_folder_empty(tmp_path):
    with (
        pytest.raises(OSError, match="No space") as caught,
        replacing(tmp_path) as folder,
        replacing(folder / "labels.csv"),
    ):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert caught.value.filename == str(tmp_path / "labels.csv")
    assert not any(tmp_path.iterdir())


def test_a_pipe_is_written_to_and_a_private_file_stays_private(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:  # noqa: PTH123
        write_json(pipe, 1)
        assert reader.read() == "1\n"
    (private := tmp_path / "private.json").touch(0o600)
    write_json(private, 1)
    assert stat.S_IMODE(private.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    "command",
    [
        "audit absent.json --tables",
        "audit absent.json --save",
        "evaluate absent.json --references absent.json --html",
        "neutralize --captions absent.json --out",
        "train classifier --coco absent --out",
    ],
)
def test_the_destination_is_checked_before_any_input_is_read(tmp_path, monkeypatch, command):
    (tmp_path / "file").touch()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="file/out: cannot be created"):
        app([*command.split(), "file/out"])
