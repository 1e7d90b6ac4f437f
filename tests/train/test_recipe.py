import shutil
from pathlib import Path

import pytest

from levtprobe.checkpoint.load import load_model
from levtprobe.corpus.parts import read_list
from levtprobe.errors import InputError
from levtprobe.train.recipe import PRESETS, Recipe, read_recipe

ROOT = Path(__file__).parents[2]
RECIPES = sorted(path for path in ROOT.glob("recipes/*/*.toml") if path.name != "domains.toml")


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_recipes_are_the_systems_they_are_named_after(path):
    recipe = read_recipe(path)
    assert recipe.model.arch == {"teacher": "transformer", "cmlm": "cmlm"}.get(path.stem, "levt")
    assert recipe.with_memory == path.stem.endswith("-tm")
    assert recipe.model.encoder.dim == {"paper": 512, "bundled": 256}[path.parent.name]


def test_the_papers_list_of_domains(tmp_path, write):
    listed = Path(shutil.copy(ROOT / "recipes/paper/domains.toml", tmp_path))
    for line in listed.read_text().splitlines():
        if line.startswith("src"):
            write(line.split('"')[1], [])
    parts, langs = read_list(listed)
    assert (len({part.name for part in parts}), langs) == (11, ("en", "fr"))


def test_small_is_the_bundled_size():
    bundled, small = load_model("levt").config, PRESETS["small"].model
    assert (small.encoder, small.decoder, small.tied) == (bundled.encoder, bundled.decoder, bundled.tied)


def test_the_manual_lists_every_setting():
    manual = (ROOT / "docs/training.md").read_text()
    assert [name for name in Recipe.__dataclass_fields__ if f"`{name}`" not in manual] == []


def test_options_beat_the_file_and_the_file_beats_the_preset(write):
    path = write("a.toml", ['preset = "big"', "max-updates = 7", "seed = 3", "[model.decoder]", "layers = 1"])
    recipe = read_recipe(path, "tiny", {"max_updates": 9, "seed": None})
    assert (recipe.max_updates, recipe.seed, recipe.update_tokens) == (9, 3, PRESETS["tiny"].update_tokens)
    assert (recipe.model.encoder.layers, recipe.model.decoder.layers, recipe.model.decoder.dim) == (2, 1, 128)


def test_schedules():
    assert [PRESETS["base"].rate(n) for n in (1000, 10_000, 40_000)] == pytest.approx([5e-5, 5e-4, 2.5e-4])
    linear = read_recipe(options={"learning_rate": 1, "warmup_updates": 2, "decay_until": 5, "max_updates": 5})
    assert [linear.rate(n) for n in range(1, 6)] == [0.5, 1, 0.75, 0.5, 0.25]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("learning_rat = 0.1", "Did you mean learning_rate"),
        ("learning_rate = 0", "above 0"),
        ("learning_rate = nan", "learning_rate"),
        ("", "no settings"),
        ("dropout = 1", "below 1"),
        ("betas = [0.9, 1]", "betas"),
        ("update_tokens = 0", "at least 1"),
        ("keep_checkpoints = 1", "at least 2"),
        ("decay_until = 10", "decay_until"),
        ('preset = "huge"', "tiny, small"),
        ("preset = []", "tiny, small"),
        ("preset = 0", "tiny, small"),
        ("model = 3", "table"),
        ("model.source_vocabulary = 9", "vocabulary"),
        ("model.encoder.heads = 7", "multiple"),
        ('with_memory = true\nmodel.arch = "transformer"', "LevT only"),
        ("match_probability = 0.9", "--with-memory"),
        ('deletion_input = "argmax"\nmodel.arch = "transformer"', "only to --arch levt"),
    ],
)
def test_bad_settings_are_named(write, line, words):
    with pytest.raises(InputError, match=rf"bad\.toml.*{words}"):
        read_recipe(write("bad.toml", [line]))
