import gzip
import io
import pickle
import sys
import zipfile
from collections import OrderedDict

import pytest
import torch

from levtprobe import limits
from levtprobe.checkpoint.load import load_model
from levtprobe.checkpoint.pickles import read_pickle
from levtprobe.checkpoint.torch_file import open_torch_file
from levtprobe.errors import InputError

both_layouts = pytest.mark.parametrize("old", [False, True])


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_plain_data_reads_as_pickle_reads_it(protocol):
    twice = [1]
    value = {"a": [None, True, False, -1, 2**70, 0.5, "é" * 300], 3: ((), (1,), (1, 2), (1, 2, 3), (1, 2, 3, 4))}
    value |= {"ordered": OrderedDict(x=twice, y=twice), "long": list(range(3000))}
    assert read_pickle(io.BytesIO(pickle.dumps(value, protocol)))[0] == value


@both_layouts
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.int64])
def test_tensors_read_as_torch_reads_them(tmp_path, old, dtype):
    whole = torch.arange(24).to(dtype).view(4, 6)
    saved = [whole, whole.T, whole[1:3, ::2], whole[2, 3], whole[:0], torch.nn.Parameter(torch.ones(2))]
    torch.save(saved, tmp_path / "t.pt", _use_new_zipfile_serialization=not old)
    with open_torch_file(tmp_path / "t.pt") as file:
        torch.testing.assert_close(list(map(file.tensor, file.contents)), [tensor.detach() for tensor in saved])


@both_layouts
@pytest.mark.parametrize("protocol", [2, 4])
def test_a_pickled_class_is_never_imported_or_called(checkpoint, write, tmp_path, monkeypatch, old, protocol):
    write("harmless.py", ["import pathlib", "pathlib.Path(__file__).with_name('ran').touch()", "class Meter: pass"])
    monkeypatch.syspath_prepend(tmp_path)
    meter = __import__("harmless").Meter()

    class Call:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    path = checkpoint(old=old, protocol=protocol, edit=lambda state: state.update(extra_state=[meter, Call(), {1, 2}]))
    del sys.modules["harmless"]
    (tmp_path / "ran").unlink()
    assert load_model(path).updates == 12
    assert "harmless" not in sys.modules
    assert not (tmp_path / "ran").exists()


def test_the_optimisers_tensors_are_not_read(checkpoint):
    moments = torch.full((100,), 1234.5)
    path = checkpoint(edit=lambda state: state.update(last_optimizer_state={"state": {0: {"exp_avg": moments}}}))
    data = path.read_bytes()
    assert moments.numpy().tobytes() in data
    path.write_bytes(data.replace(moments.numpy().tobytes(), bytes(400)))  # Reading them would fail the checksum.
    assert load_model(path).updates == 12


def test_a_flipped_bit_in_a_weight_is_noticed(checkpoint, tiny):
    path = checkpoint()
    data = bytearray(path.read_bytes())
    data[data.index(tiny().weights["delete_head.weight"].numpy().tobytes())] ^= 1
    path.write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        load_model(path)


@both_layouts
@pytest.mark.parametrize("share", [0.002, 0.1, 0.5, 0.9999])
def test_a_truncated_file(cli, checkpoint, old, share):
    path = checkpoint(old=old)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    cli("inspect", path).refused(path, "truncated")


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
        (b"<!DOCTYPE html>", "not a checkpoint"),
        (gzip.compress(b"model"), "Unpack it"),
        (b"PK\x05\x06" + bytes(18), "zip archive"),
    ],
)
def test_other_files_are_named_for_what_they_are(cli, tmp_path, data, words):
    (tmp_path / "model.pt").write_bytes(data)
    cli("inspect", "model.pt").refused("model.pt", words)


def test_a_bare_state_dict(cli):
    torch.save({"weight": torch.ones(2)}, "model.pt")
    cli("inspect", "model.pt").refused("not a fairseq checkpoint")


def test_the_size_limit(cli, checkpoint, monkeypatch):
    monkeypatch.setattr(limits, "CHECKPOINT_BYTES", 1000)
    cli("inspect", checkpoint()).refused("limit", "1,000")


def test_a_zip_that_unpacks_to_far_more(cli):
    with zipfile.ZipFile("model.pt", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model/data.pkl", bytes(10**6))
    cli("inspect", "model.pt").refused("unpacks to")


def test_an_index_built_to_exhaust_pickle():
    huge_memo = b"\x80\x02Nr\xff\xff\xff\x7f."
    deep_key = b"\x80\x02})" + b"\x85" * 100_000 + b"Ns."
    assert [read_pickle(io.BytesIO(data))[0] for data in (huge_memo, deep_key)] == [None, {}]
    with pytest.raises(ValueError, match="only 1 remain"):
        read_pickle(io.BytesIO(b"\x80\x04\x8e" + (2**50).to_bytes(8, "little") + b"."))


def test_a_tensor_larger_than_its_data(cli, checkpoint):
    huge = {"encoder.embed_tokens.weight": torch.ones(1).expand(10**6, 10**6)}
    cli("inspect", checkpoint(edit=lambda state: state["model"].update(huge))).refused("larger than their data")
