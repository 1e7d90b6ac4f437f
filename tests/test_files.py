import subprocess
import sys

import pytest

from levtprobe import InputError
from levtprobe.files.reading import read_lines
from levtprobe.files.writing import atomic_path, exclusive, write_lines


def test_a_failed_write_leaves_the_old_file_and_no_scrap(tmp_path):
    def lines():
        yield "new"
        raise OSError(28, "No space left on device")

    write_lines(tmp_path / "out.gz", ["old"])
    with pytest.raises(OSError, match=r"out\.gz"):
        write_lines(tmp_path / "out.gz", lines())
    assert read_lines(tmp_path / "out.gz") == ["old"]
    assert [path.name for path in tmp_path.iterdir()] == ["out.gz"]


def test_a_folder_never_replaces_one_that_holds_files(tmp_path):
    write_lines(tmp_path / "model/mine", ["precious"])
    with pytest.raises(OSError), atomic_path(tmp_path / "model") as scratch:
        scratch.mkdir()
    assert read_lines(tmp_path / "model/mine") == ["precious"]


def test_a_second_writer_is_refused(tmp_path):
    with exclusive(tmp_path), pytest.raises(InputError, match="Another"), exclusive(tmp_path):
        pass


def test_the_file_on_standard_input_is_never_the_output(write):
    source = write("in", ["Yes."])
    with source.open("rb") as handle:
        command = [sys.executable, "-m", "levtprobe", "translate", "-o", source, "--overwrite"]
        done = subprocess.run(command, stdin=handle, capture_output=True, text=True)
    assert "is also an input" in done.stderr
    assert read_lines(source) == ["Yes."]
