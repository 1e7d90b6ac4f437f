import subprocess

import numpy as np
import pytest

from levtprobe import bundled
from levtprobe.errors import InputError
from levtprobe.files.reading import read_lines
from levtprobe.train.data import open_dataset, save_with_targets
from levtprobe.train.databin import Sentences, writing
from levtprobe.train.prepare import prepare_sample


def lists(sentences):
    return [ids.tolist() for ids in sentences]


@pytest.fixture
def dataset(tmp_path):
    return prepare_sample(tmp_path / "data")


@pytest.mark.parametrize("size", [10, 70_000])
def test_sentences_survive_the_disk(tmp_path, size):
    with writing(tmp_path / "a.b", size) as writer:
        writer.add(Sentences.of([[4, 5], []]))
        writer.append([size - 1, 3])
    sentences = Sentences.open(tmp_path / "a.b", size)
    assert lists(sentences) == [[4, 5], [], [size - 1, 3]]
    assert lists(sentences.take(np.array([2, -1, 0, 2]))) == [[size - 1, 3], [], [4, 5], [size - 1, 3]]


def test_a_copy_with_new_targets(tmp_path):
    dataset = prepare_sample(tmp_path / "data", matches=True)
    train = dataset.splits["train"]
    targets = [ids[::-1].tolist() for ids in train.target]
    save_with_targets(dataset, iter(targets), tmp_path / "copy", {"teacher": "t"})
    copy = open_dataset(tmp_path / "copy")
    assert lists(copy.splits["train"].target) == targets
    assert lists(copy.splits["train"].matches) == lists(train.matches)
    assert copy.references("valid") == read_lines(tmp_path / "data" / "valid.fr")
    assert (copy.provenance["teacher"], copy.lengths) == ("t", dataset.lengths)
    assert copy.fingerprint != dataset.fingerprint
    with pytest.raises(InputError, match="do not line up"):
        save_with_targets(dataset, targets[1:], tmp_path / "short", {})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["copy", "data"]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("train.en-fr.fr.bin", lambda content: content[:-2], "damaged or cut short"),
        ("train.en-fr.fr.idx", lambda content: content[:9], "damaged or cut short"),
        ("train.en-fr.fr.idx", lambda content: b"TNTIDX" + content, "--dataset-impl mmap"),
        ("train.en-fr.fr.bin", lambda content: b"\1\0" + content[2:], "inside a sentence"),
        ("dict.fr.txt", lambda content: b"a 1\n", "holds id"),
        ("dataset.json", lambda content: content.replace(b'"format": 1', b'"format": 2'), "Upgrade"),
    ],
)
def test_a_damaged_folder_is_refused(dataset, name, change, message):
    path = dataset.folder / name
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        open_dataset(dataset.folder)


def test_a_folder_without_a_manifest_is_read_as_fairseqs(dataset, tmp_path):
    with pytest.raises(InputError, match="Leave out --langs"):
        open_dataset(dataset.folder, "fr-en")
    (dataset.folder / "dataset.json").unlink()
    assert open_dataset(dataset.folder).fingerprint == dataset.fingerprint
    assert lists(open_dataset(dataset.folder, "fr-en").splits["train"].source) == lists(dataset.splits["train"].target)
    with pytest.raises(InputError, match="holds data for en-fr"):
        open_dataset(dataset.folder, "en-de")
    with pytest.raises(InputError, match="levtprobe prepare"):
        open_dataset(tmp_path)


@pytest.mark.slow
def test_fairseq_preprocess_writes_the_same_bytes(dataset, fairseq_python, tmp_path, write):
    sides = dataset.pipeline.source, dataset.pipeline.target
    for name, split in dataset.splits.items():
        for side, sentences in zip(sides, (split.source, split.target), strict=True):
            write(f"{name}.{side.lang}", [" ".join(side.vocabulary.decode(ids)) for ids in sentences])
    command = "-m fairseq_cli.preprocess -s en -t fr --trainpref train --validpref valid --destdir bin"
    command += " --joined-dictionary --srcdict data/dict.en.txt"
    subprocess.run([fairseq_python, *command.split()], cwd=tmp_path, check=True, capture_output=True)
    theirs = open_dataset(tmp_path / "bin", bpe_codes=dataset.folder / "bpe.codes")
    assert theirs.fingerprint == dataset.fingerprint
    assert len(set(theirs.references("valid")) & set(read_lines(bundled.SAMPLE_REFERENCE))) > 5
    for name in ("train.en-fr.fr.bin", "train.en-fr.fr.idx"):
        assert (tmp_path / "bin" / name).read_bytes() == (dataset.folder / name).read_bytes()
