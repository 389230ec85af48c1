import stat
import unicodedata
import zipfile

import pytest

from gnbias.base.errors import InputError
from gnbias.data import archives


def zipped(path, *names, **options):
    with zipfile.ZipFile(path, "w", **options) as archive:
        for name in names:
            archive.writestr(name, "0123456789")
    return path


def link():
    entry = zipfile.ZipInfo("photo.jpg")
    entry.external_attr = stat.S_IFLNK << 16
    return entry


def test_a_macs_zip_gets_its_names_and_loses_its_hidden_files(tmp_path):
    name = unicodedata.normalize("NFD", "é").encode()
    path = zipped(
        tmp_path / "a.zip", "a/", "a/###.jpg", "a/.DS_Store", "__MACOSX/a/._b", "a\\c.txt"
    )
    path.write_bytes(path.read_bytes().replace(b"###", name))  # as UTF-8 without its flag
    archives.unpack(path, tmp_path / "out")
    files = {p.relative_to(tmp_path).as_posix() for p in tmp_path.glob("out/**/*") if p.is_file()}
    assert files == {"out/a/é.jpg", "out/a/c.txt"}


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["ok.jpg", "../up.jpg"], "outside its folder"),
        (["..\\up.jpg"], "outside its folder"),
        (["C:/up.jpg"], "outside its folder"),
        ([link()], "is a link"),
        (["a/b.jpg", "a\\b.jpg"], "twice"),
        ([".DS_Store"], "holds no files"),
        (["a/" * 1500 + "b.jpg"], "nested more than 50 deep"),
        (list("abcde"), "it has 5 files, and the limit is 4"),
    ],
)
def test_a_bad_zip_is_refused_before_anything_is_written(tmp_path, names, cause):
    limits = archives.ZipLimits(entries=4, unpacked_megabytes=1)
    with pytest.raises(InputError, match=cause):
        archives.unpack(zipped(tmp_path / "a.zip", *names), tmp_path / "out", limits)
    assert [each.name for each in tmp_path.iterdir()] == ["a.zip"]


def test_a_zip_that_unpacks_to_too_much_is_refused_with_advice(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", bytes(2**20))
        archive.writestr("b", b"1")
    with pytest.raises(InputError, match=r"unpacked, it is larger than 1 MB\. Split it\.$"):
        archives.unpack(tmp_path / "a.zip", tmp_path / "out", archives.ZipLimits(4, 1, "Split it."))
    assert not (tmp_path / "out").exists()


def test_a_damaged_zip_and_a_full_disk_are_named(tmp_path):
    path = zipped(tmp_path / "a.zip", "a.txt")
    path.write_bytes(path.read_bytes().replace(b"0123", b"3210"))
    with pytest.raises(InputError, match="not a readable zip file: Bad CRC"):
        archives.unpack(path, tmp_path / "out")
    with pytest.raises(InputError, match="MB free, and this needs"):
        archives.require_room(tmp_path / "new/folder", 2**60)
