"""`inspect` on data folders."""

import json
import random
from dataclasses import replace

import pytest

from levtprobe.text.word_alignment import align_words
from levtprobe.train.data import Split, save_with_targets
from levtprobe.train.databin import Sentences
from tests.train.conftest import WORDS


def test_the_aligner_finds_a_planted_dictionary_whatever_the_word_order():
    rng = random.Random(0)
    sources = [rng.sample(range(1, 40), rng.randint(2, 9)) for _ in range(500)]
    links = align_words(sources, [[word + 100 for word in rng.sample(own, len(own))] for own in sources])
    assert len(links) == sum(map(len, sources)) and (links[:, 1] == links[:, 0] + 100).mean() > 0.99


def test_a_planted_choice_of_translations_is_counted(cli, toy, tmp_path):
    """In `varied`, each source word has two equally likely translations. `simple` keeps one."""
    rng, train = random.Random(1), toy.splits["train"]
    varied = [[word + rng.choice([0, WORDS]) for word in source.tolist()] for source in train.source]
    save_with_targets(toy, varied, tmp_path / "varied", {})
    save_with_targets(toy, train.target, tmp_path / "simple", {})
    first, second = json.loads(cli("inspect", "varied", "simple", "--format", "json").ok())
    assert (first["vocabulary"], first["translations"], first["length_ratio"]) == (24, 2, 1)
    assert first["translation_entropy"] == pytest.approx(1, abs=0.01)
    assert (second["vocabulary"], second["translations"], second["translation_entropy"]) == (12, 1, 0)
    assert "Distinct target words" in cli("inspect", "--data", "simple").ok()
    cli("inspect", "simple", "levt").refused("levt is not a data folder")


def test_rare_words_and_a_set_too_small_to_align(cli, toy, tmp_path):
    targets = [[4, 4, 4, 5], [4, 4, 6, 6]]
    tiny = replace(toy, splits={"train": Split(Sentences.of([[4, 5], [6, 7]]), Sentences.of(targets))})
    save_with_targets(tiny, targets, tmp_path / "tiny", {})
    [found] = json.loads(cli("inspect", "tiny", "--format", "json").ok())
    assert (found["rare_share"], found["length_ratio"], found["translations"]) == (3 / 8, 2, None)
    assert "n/a" in cli("inspect", "tiny").ok()
