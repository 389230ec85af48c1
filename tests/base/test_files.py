import gzip

import pytest

from gnbias.base.errors import InputError
from gnbias.base.files import decoded, read_bytes, read_json
from gnbias.base.outputs import replacing, require_unused


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_json_in_any_usual_encoding(tmp_path, encoding, pack):
    (tmp_path / "a.json").write_bytes(pack('{"caption": "A café’s sign"}'.encode(encoding)))
    assert read_json(tmp_path / "a.json") == {"caption": "A café’s sign"}


def test_the_limit_holds_for_what_gzip_unpacks_to(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(bytes(2**21)))
    with pytest.raises(InputError, match="more than 1 MB"):
        read_bytes(tmp_path / "a.gz", limit=2**20)


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    def write_half():
        with replacing(tmp_path / "a") as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_output_folder_must_be_new_or_empty_and_possible(tmp_path):
    require_unused(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="already exists"):
        require_unused(tmp_path)
    with pytest.raises(InputError, match="cannot be created"):
        require_unused(tmp_path / "file" / "out")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize(
    "odd", ["€", "™", "piñata – “big”", "naïve £5 20°", "é" * 6000], ids=range(5)
)
def test_a_few_odd_characters_do_not_mislead(encoding, odd):
    text = f"image,caption\n1,A man holds a sign that says {odd}\n"
    assert str(decoded(text.encode(encoding), "a")) == text
