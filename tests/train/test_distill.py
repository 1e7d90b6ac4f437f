from dataclasses import replace
from pathlib import Path

import pytest

from levtprobe.checkpoint.fairseq_export import export_model
from levtprobe.checkpoint.folder import save_model
from levtprobe.decode.beam import beam_search
from levtprobe.files.writing import exclusive
from levtprobe.model.model import Model
from levtprobe.model.runtime import Runtime
from levtprobe.text.config import TextConfig
from levtprobe.text.pipeline import Pipeline
from levtprobe.text.vocabulary import Vocabulary
from levtprobe.train import distill
from levtprobe.train.data import Split, open_dataset, save_with_targets
from levtprobe.train.databin import Sentences
from levtprobe.train.initialization import first_weights


@pytest.fixture
def teacher(toy, micro_recipe, tmp_path):
    """Untrained, with an output matrix of its own so that its output depends on the source."""
    recipe = micro_recipe("transformer")
    config = replace(recipe.model, tied="none", decoder=replace(recipe.model.decoder, max_positions=8))
    model = Model(config, first_weights(replace(recipe, model=config)), toy.pipeline)
    save_model(model, tmp_path / "teacher")
    return model


def lists(sentences):
    return [tuple(map(int, sentence)) for sentence in sentences]


def translations(teacher, folder, beam=4):
    outputs = beam_search(teacher, lists(open_dataset(folder).splits["train"].source), Runtime(), beam)
    assert len(set(outputs)) > 5
    return outputs


def test_only_the_training_targets_change(cli, teacher, toy_folder):
    export_model(teacher, Path("fairseq/teacher.pt"))
    cli("distill", "-m", "fairseq/teacher.pt", "--data", toy_folder, "-o", "out/kd", "--beam", 2).ok()
    old, new = open_dataset(toy_folder).splits, open_dataset(Path("out/kd")).splits
    assert lists(new["train"].target) == translations(teacher, toy_folder, beam=2)
    for name, part in (("train", "source"), ("train", "matches"), ("valid", "target"), ("valid", "matches")):
        assert lists(getattr(new[name], part)) == lists(getattr(old[name], part))
    assert [path.name for path in Path("out").iterdir()] == ["kd"]
    assert "already holds" in cli("distill", "-m", "teacher", "--data", toy_folder, "-o", "out/kd", "--beam", 2).err
    cli("distill", "-m", "teacher", "--data", toy_folder, "-o", "out/kd").refused("already holds files")


def test_a_rerun_translates_only_what_is_left(cli, teacher, toy_folder, monkeypatch):
    calls = []

    def search(model, sources, *more):
        calls.append(len(sources))
        if len(calls) == 3:
            raise KeyboardInterrupt
        return beam_search(model, sources, *more)

    monkeypatch.setattr(distill, "CHUNK", 12)
    monkeypatch.setattr(distill, "beam_search", search)
    command = "distill", "-m", "teacher", "--data", toy_folder, "-o", "kd"
    assert cli(*command).status == 130
    assert not Path("kd").exists()
    cli(*command, "--beam", 2).refused("another beam")
    with exclusive(Path("kd.partial")):
        cli(*command).refused("Another levtprobe command")
    assert "2 of 4 chunks are done" in cli(*command).err
    assert calls == [12, 12, 12, 12, 4]
    assert lists(open_dataset(Path("kd")).splits["train"].target) == translations(teacher, toy_folder)


def test_a_source_too_long_for_the_teacher_keeps_its_target(cli, teacher, toy):
    split = Split(Sentences.of([[4] * 24, [5]]), Sentences.of([[6, 7], [8]]))
    save_with_targets(replace(toy, splits={"train": split}), split.target, Path("long"), {})
    assert "1 of 2 pairs are too long" in cli("distill", "-m", "teacher", "--data", "long", "-o", "kd").err
    assert lists(open_dataset(Path("kd")).splits["train"].target) == [(6, 7), *beam_search(teacher, [(5,)], Runtime())]


def test_wrong_teachers_and_outputs_are_refused(cli, teacher, toy_folder, write):
    own = teacher.pipeline.source.vocabulary
    other = Vocabulary((*own.symbols[:4], *own.symbols[:3:-1]))
    for name, langs, vocabulary in (("other", ("en", "fr"), other), ("back", ("fr", "en"), own)):
        save_model(replace(teacher, pipeline=Pipeline(TextConfig(*langs), vocabulary, vocabulary, None)), Path(name))
    for name, words in (
        ("levt", "is not autoregressive"),
        ("other", "another source vocabulary"),
        ("back", "translates fr-en"),
    ):
        cli("distill", "-m", name, "--data", toy_folder, "-o", "kd").refused(words)
    notes = write("kd.partial/notes.txt", ["mine"])
    for output, words in ((toy_folder, "already holds files"), (notes, "cannot become"), ("kd", "in the way")):
        cli("distill", "-m", "teacher", "--data", toy_folder, "-o", output).refused(words)
    assert list(notes.parent.iterdir()) == [notes]


@pytest.mark.slow
def test_two_processes_equal_one(torchrun, teacher, toy, tmp_path):
    split = Split(*[Sentences.of([*toy.splits["valid"].source][:99] * 50)] * 2)
    assert len(split) > 2 * distill.CHUNK
    save_with_targets(replace(toy, splits={"train": split}), split.target, tmp_path / "data", {})
    torchrun("distill", "-m", "teacher", "--data", "data", "-o", "kd")
    assert lists(open_dataset(tmp_path / "kd").splits["train"].target) == translations(teacher, tmp_path / "data")


def test_the_new_pairs_can_also_be_written_as_text(cli, teacher, toy, toy_folder):
    cli("distill", "-m", "./teacher", "--data", toy_folder, "-o", "kd").ok()
    assert not Path("kd/train.fr").exists()
    cli("distill", "-m", "./teacher", "--data", toy_folder, "-o", "kd", "--text").ok()
    expected = {"en": lists(open_dataset(toy_folder).splits["train"].source), "fr": translations(teacher, toy_folder)}
    for lang, sentences in expected.items():
        lines = Path(f"kd/train.{lang}").read_text(encoding="utf-8").splitlines()
        assert lines == [" ".join(toy.pipeline.target.vocabulary.decode(ids)) for ids in sentences]
