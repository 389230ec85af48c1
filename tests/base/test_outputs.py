import errno
import gzip
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from gnbias.base.errors import InputError
from gnbias.base.outputs import (
    FileKind,
    NotInPlaceError,
    replacing,
    require_unused,
    require_writable_file,
    write_json,
)
from gnbias.base.paths import cache_folder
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
        "train classifier --data absent --out",
    ],
)
def test_the_destination_is_checked_before_any_input_is_read(tmp_path, monkeypatch, command):
    (tmp_path / "file").touch()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="file/out: cannot be created"):
        app([*command.split(), "file/out"])


FILES = {
    "study.db": b"SQLite format 3\0" + bytes(100),
    "study.db.gz": gzip.compress(b"SQLite format 3\0" + bytes(100)),
    "book.xlsx": b"PK\3\4 and so on",
    "rows.parquet": b"PAR1 and so on",
    "photo.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1",
    "report.html": b"<!DOCTYPE html><title>a</title>",
    "findings.json": b'{"format": 2, "gnbias_version": "1.0"}\n',
    "captions.json": '[{"image_id": 1}]'.encode("utf-16"),
    "notes.md": b"# Notes, so far\n",
    "sheet.out": b"image,caption\n1,a man\n",
}


def write(path, content):
    with replacing(path) as scratch:
        scratch.write_bytes(content)


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_replaced_only_by_one_of_its_kind(tmp_path, name):
    (path := tmp_path / name).touch()
    write(path, FILES[name])
    for other, content in FILES.items():
        if other[:5] == name[:5]:
            continue
        with pytest.raises(InputError, match=f"{name}: it is .* would overwrite"):
            write(path, content)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [FILES[name]]
    before = path.stat().st_ino
    write(path, FILES[name])
    assert path.stat().st_ino != before


def test_weights_replace_weights_and_anything_replaces_a_damaged_cache(tmp_path):
    for length in range(0, 2**15, 248):
        write(tmp_path / "checkpoint", length.to_bytes(8, "little") + b'{"layer": 1}')
    (cached := cache_folder("tests") / "a.json").write_bytes(bytes(100))
    write_json(cached, [1])
    assert cached.read_text().split() == ["[", "1", "]"]


def test_neutralize_does_not_overwrite_a_study(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_bytes(FILES["sheet.out"])
    Path("study.db").write_bytes(FILES["study.db"])
    with pytest.raises(InputError, match=r"study\.db: it is a database"):
        app(["neutralize", "--captions", "in.csv", "--out", "study.db"])
    assert Path("study.db").read_bytes() == FILES["study.db"]
    assert not capsys.readouterr().err  # refused before the captions were read
    with pytest.raises(InputError, match="it is a database"):
        require_writable_file(Path("study.db"), FileKind.HTML)


_WRITER = """
import sys, pathlib
from gnbias.base.outputs import replacing
with replacing(pathlib.Path(sys.argv[1])) as scratch:
    scratch.write_text("half")
    print(flush=True)
    input()
"""


def test_the_next_run_deletes_what_a_killed_one_left_but_not_a_living_ones(tmp_path):
    def start(name):
        command = [sys.executable, "-c", _WRITER, tmp_path / name]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        process.stdout.readline()
        return process

    with start("living") as living:
        with start("killed") as killed:
            killed.kill()
        assert len(list(tmp_path.glob(".*/killed"))) == 1
        write_json(tmp_path / "next", 1)
        living.communicate(b"\n")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["living", "next"]
