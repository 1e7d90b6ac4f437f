import random
from dataclasses import replace

import pytest
import torch

from levtprobe.checkpoint.fairseq_export import export_model
from levtprobe.checkpoint.folder import save_model
from levtprobe.checkpoint.load import load_model
from levtprobe.errors import InputError
from levtprobe.model.config import StackConfig
from levtprobe.text.lengths import LengthFit
from levtprobe.text.pipeline import Pipeline


def random_settings(rng):
    levt, norm, positions = rng.random() < 0.7, rng.random() < 0.5, rng.random() < 0.8

    def stack(embedding_norm):
        prenorm = rng.random() < 0.5
        kind = rng.choice(["learned", "sinusoidal"]) if positions else "none"
        sizes = 8, rng.choice([4, 12]), rng.randint(1, 3), rng.choice([1, 2, 4])
        return StackConfig(*sizes, prenorm, prenorm and rng.random() < 0.5, embedding_norm, kind, rng.choice([16, 64]))

    settings = {"encoder": stack(norm), "decoder": stack(norm and not levt), "scale_embedding": rng.random() < 0.5}
    settings |= {"tied": rng.choice(["all", "decoder", "none"]), "activation": rng.choice(["relu", "gelu_accurate"])}
    if not levt:
        return settings | {"arch": "transformer"}
    delete = rng.choice(["decoder", "delete"])
    exits = rng.choice([None, tuple(rng.randint(1, 4) for _ in range(3))])
    return settings | {"exits": exits, "delete_stack": delete, "gap_stack": rng.choice(["decoder", "gap", delete])}


@pytest.mark.parametrize("seed", range(30))
def test_export_then_import_changes_nothing(tiny, tmp_path, seed):
    rng = random.Random(seed)
    model = tiny(seed, (10, 10), "ee", **random_settings(rng))
    dtype, text = rng.choice([torch.float16, torch.bfloat16, torch.float32]), model.pipeline
    pipeline = Pipeline(replace(text.config, split_hyphens=True), text.source.vocabulary, text.target.vocabulary, None)
    weights = {name: tensor.to(dtype) for name, tensor in model.weights.items()}
    model = replace(model, weights=weights, pipeline=pipeline, lengths=LengthFit(1.5, 1, 2), provenance={"seed": seed})
    export_model(model, tmp_path / "model.pt")
    save_model(load_model(tmp_path / "model.pt"), tmp_path / "again")
    again = load_model(tmp_path / "again")
    torch.testing.assert_close(again.weights, weights, atol=0, rtol=0)
    for name in ("fingerprint", "lengths", "updates", "provenance"):
        assert getattr(again, name) == getattr(model, name)


def test_the_commands_keep_a_bundled_model(cli):
    cli("export", "-m", "levt-kd", "-o", "out/kd.pt").ok()
    cli("import", "out/kd.pt", "-o", "models/kd").ok()
    assert cli("inspect", "-m", "kd=models/kd").ok() == cli("inspect", "levt-kd").ok()


def test_export_replaces_nothing_unasked(cli, tiny, tmp_path):
    for name, model in {"a": tiny(0), "b": tiny(1), "foreign": tiny(letters="eg")}.items():
        save_model(model, tmp_path / name)
    cli("export", "a", "-o", "out/m.pt").ok()
    cli("export", "b", "-o", "out/m.pt").refused("--overwrite")
    cli("export", "b", "-o", "out/m.pt", "--overwrite").ok()
    cli("export", "foreign", "-o", "out/m.pt", "--overwrite").refused("dict.fr.txt")
    cli("export", "out/m.pt", "-o", "out/m.pt", "--overwrite").refused("also an input")
    cli("export", "a", "-o", "a/model.safetensors", "--overwrite").refused("also an input")
    cli("export", "a", "-o", "out/dict.en.txt", "--overwrite").refused("goes beside")
    cli("export", "a", "-o", "out").refused("is a folder")
    assert load_model("out/m.pt").fingerprint == tiny(1).fingerprint


def test_export_leaves_other_codes_alone(cli, write):
    codes = write("out/bpe.codes", ["a b"])
    cli("export", "levt", "-o", "out/m.pt").refused("bpe.codes")
    assert list(codes.parent.iterdir()) == [codes]


def test_an_export_knows_its_dictionaries_from_swapped_ones(cli, tiny, tmp_path):
    export_model(tiny(words=(10, 10)), tmp_path / "m.pt")
    tiny(words=(10, 10), letters="fe").pipeline.save(tmp_path)
    cli("inspect", "m.pt").refused("not the dictionary")


def test_a_network_that_fairseq_cannot_build(tiny, tmp_path):
    with pytest.raises(InputError, match="final norm"):
        export_model(tiny(encoder=StackConfig(8, 8, 1, 1, final_norm=True)), tmp_path / "m.pt")
    assert list(tmp_path.iterdir()) == []


def test_import_fits_lengths(cli, checkpoint, write):
    source, reference = write("s", ["e1", "", "e1 e2 e3"]), write("r", ["f1 f2 f3", "f1", "f1 f2 f3 f4 f5 f6 f7"])
    cli("import", "-m", checkpoint(), "-o", "m", "--encoded", "--fit-src", source, "--fit-ref", reference).ok()
    assert load_model("m").lengths == LengthFit(ratio=2.5, slope=2, intercept=1, r_squared=1)


def test_import_refusals(cli, checkpoint, write, tmp_path):
    path = checkpoint()
    files = "--fit-src", write("s", ["e1"] * 3), "--fit-ref", write("r", ["f1"] * 2)
    cli("import", path, "-o", "m", "--encoded", *files).refused("3 lines", "2 lines")
    cli("import", path, "-o", "m", *files[:2]).refused("--fit-ref")
    cli("import", path, "-o", "m", "--encoded").refused("--fit-src")
    cli("import", path, "-m", path, "-o", "m").refused("one model")
    cli("import", "-o", "m").refused("one model")
    cli("import", path, "-o", path.parent).refused("already holds files")
    assert not (tmp_path / "m").exists()


def test_inspect_shows_control_codes_as_text(cli, tiny, tmp_path):
    save_model(replace(tiny(), provenance={"note": "\x1b[31m[red]"}), tmp_path / "m")
    assert r"\x1b[31m[red]" in cli("inspect", "m").ok()


def test_averaging_a_model_with_itself_changes_nothing(cli, checkpoint, tiny):
    path = checkpoint()
    cli("average", "-m", path, "-m", path, "-m", path, "-o", "mean").ok()
    assert load_model("mean").fingerprint == tiny().fingerprint


def test_averaging_the_end_of_a_run(cli, tiny, tmp_path):
    for seed in (8, 9, 10):
        save_model(tiny(seed), tmp_path / "run" / f"update-{seed}")
    cli("average", "run", "--last", 2, "-o", "mean").ok()
    expected = {name: (tensor + tiny(10).weights[name]) / 2 for name, tensor in tiny(9).weights.items()}
    torch.testing.assert_close(load_model("mean").weights, expected)
    cli("average", "run", "--last", 4, "-o", "more").refused("4 models")


@pytest.mark.parametrize(
    ("other", "words"),
    [({"letters": "eg"}, "vocabulary"), ({"words": (10, 15)}, "vocabulary"), ({"activation": "gelu"}, "activation")],
)
def test_unlike_models_are_not_averaged(cli, tiny, tmp_path, other, words):
    save_model(tiny(), tmp_path / "a")
    save_model(tiny(**other), tmp_path / "b")
    cli("average", "-m", "a", "-m", "b", "-o", "mean").refused(words)
    assert not (tmp_path / "mean").exists()
