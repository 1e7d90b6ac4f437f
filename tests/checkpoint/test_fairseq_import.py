import random
import shutil
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from levtprobe.checkpoint.load import load_model
from levtprobe.errors import InputError

NO_PAIR = {"source_lang": None, "target_lang": None}


@pytest.mark.parametrize("old", [False, True])
def test_both_layouts_give_the_model(checkpoint, tiny, old):
    assert load_model(checkpoint(old=old)).fingerprint == tiny().fingerprint


def test_old_tensor_names(checkpoint, tiny):
    def age(state):
        tensors = state["model"]
        for block in ("encoder.layers.0.self_attn", "decoder.layers.0.self_attn", "decoder.layers.0.encoder_attn"):
            for kind in ("weight", "bias"):
                tensors[f"{block}.in_proj_{kind}"] = torch.cat([tensors.pop(f"{block}.{x}_proj.{kind}") for x in "qkv"])
        norms = {"encoder": ["self_attn", "final"], "decoder": ["self_attn", "encoder_attn", "final"]}
        for side, names in norms.items():
            for number, name in enumerate(names):
                for kind in ("weight", "bias"):
                    stored = tensors.pop(f"{side}.layers.0.{name}_layer_norm.{kind}")
                    tensors[f"{side}.layers.0.layer_norms.{number}.{kind}"] = stored
        tensors["decoder.embed_out"] = tensors.pop("decoder.output_projection.weight")

    assert load_model(checkpoint(old=True, edit=age, data=["data-bin"])).fingerprint == tiny().fingerprint


def test_settings_held_in_nested_objects(checkpoint, tiny):
    def nest(state):
        model = vars(state["cfg"]["model"])
        model["encoder"] = Namespace(attention_heads=model.pop("encoder_attention_heads"))
        state["cfg"] = Namespace(model=model, task=Namespace(**state["cfg"]["task"] | {"data": Path("a/b")}))

    assert load_model(checkpoint(edit=nest)).fingerprint == tiny().fingerprint


def test_the_memory_forks_settings(checkpoint, tiny):
    model = load_model(checkpoint(prev_target="tm", prev_del=True, post_del=True))
    assert model.fingerprint == tiny().fingerprint
    assert model.provenance["prev_del"]


def test_the_architectures_name_supplies_missing_settings(checkpoint):
    with pytest.raises(InputError, match=r"heads \(16\)"):
        load_model(checkpoint(arch="levenshtein_transformer_wmt_en_de_big", encoder_attention_heads=None))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("adaptive_softmax_cutoff", [4, 8]),
        ("no_cross_attention", True),
        ("scale_heads", True),
        ("merge_src_tgt_embed", True),
        ("decoder_layers_to_keep", "0"),
        ("quant_noise_scalar", 0.1),
        ("activation_fn", "mish"),
        ("early_exit", "0,1,1"),
        ("early_exit", "1,1"),
        ("encoder_attention_heads", "two"),
        ("encoder_normalize_before", "False"),
    ],
)
def test_a_setting_is_refused_by_name(cli, checkpoint, name, value):
    cli("inspect", checkpoint(**{name: value})).refused(f"setting {name}")


@pytest.mark.parametrize("arch", ["nacrf_transformer", "editor_transformer", "transformer_lm", "lstm"])
def test_another_architecture_is_refused_by_name(cli, checkpoint, arch):
    cli("inspect", checkpoint(arch=arch)).refused(f"architecture {arch}")


@pytest.mark.parametrize("arch", ["transformer", "nacrf_transformer"])
def test_a_levt_probe_names_the_architecture_that_it_cannot_take(cli, checkpoint, tiny, write, arch):
    path = checkpoint(model=tiny(arch="transformer"), arch=arch)
    files = "--src", write("s", ["e1 e2"]), "--ref", write("r", ["f1 f2"]), "--encoded"
    cli("probe", "pld-accuracy", "-m", path, *files).refused(arch)


def test_another_task_is_refused_by_name(cli, checkpoint, tiny):
    cli("inspect", checkpoint(model=tiny(arch="transformer"), task="multilingual")).refused("task multilingual")


@pytest.mark.parametrize(
    ("name", "tensor", "words"),
    [
        ("decoder.layers.0.fc1.bias", None, "lacks"),
        ("encoder.embed_tokens.weight", None, "lacks"),
        ("decoder.embed_length.weight", torch.ones(2), "do not call for"),
        ("decoder.embed_out", torch.ones(18, 8), "do not call for"),
        ("decoder.layers.0.fc1.bias", torch.ones(13), "(13,)"),
        ("decoder.layers.0.fc1.bias", torch.tensor([0.0] * 11 + [torch.nan]), "NaN"),
        ("decoder.layers.0.fc1.bias", torch.full((12,), 1e300, dtype=torch.float64), "infinite"),
        ("decoder.layers.0.fc1.bias", torch.ones(12, dtype=torch.int8), "int8"),
        ("decoder.layers.0.fc1.bias", "text", "not a plain tensor"),
    ],
)
def test_a_wrong_tensor_is_named(cli, checkpoint, name, tensor, words):
    def edit(state):
        state["model"].pop(name) if tensor is None else state["model"].update({name: tensor})

    cli("inspect", checkpoint(edit=edit)).refused(name, words)


def test_tied_copies_must_be_equal(cli, checkpoint):
    cli("inspect", checkpoint(share_decoder_input_output_embed=True)).refused("output_projection", "differ")


@pytest.mark.parametrize("settings", [{"decoder_layers": 10**9}, {"encoder_ffn_embed_dim": 2**62}])
def test_absurd_sizes_are_refused_before_anything_is_built(cli, checkpoint, settings):
    cli("inspect", checkpoint(**settings)).refused("the settings ask for")


def move_dictionaries(path, folder):
    folder.mkdir()
    for file in path.parent.glob("dict.*"):
        file.rename(folder / file.name)


def test_dictionaries_at_the_recorded_path_then_nowhere_then_named(cli, checkpoint, tmp_path):
    path = checkpoint(data="data-bin:second-shard")
    move_dictionaries(path, tmp_path / "data-bin")
    cli("inspect", path).ok()
    (tmp_path / "data-bin").rename(tmp_path / "moved")
    cli("inspect", path).refused("dict.en.txt", path.parent, tmp_path / "data-bin", "--dict")
    cli("inspect", path, "--dict", "moved").ok()


def test_a_named_folder_is_never_passed_over(cli, checkpoint, tmp_path):
    (tmp_path / "empty").mkdir()
    cli("inspect", checkpoint(), "--dict", "empty").refused("not in empty")
    cli("inspect", checkpoint(), "--dict", "absent").refused("--dict absent")
    cli("inspect", checkpoint(), "--bpe-codes", "absent").refused("--bpe-codes absent")


@pytest.mark.parametrize("settings", [{}, NO_PAIR])
def test_a_dictionary_three_rows_short(cli, checkpoint, write, settings):
    path = checkpoint(**settings)
    write("run/dict.fr.txt", [f"f{row} 1" for row in range(11)])
    cli("inspect", path).refused("dict.fr.txt", "18 rows", "15 symbols")


def test_the_pair_comes_from_the_sizes(cli, checkpoint):
    assert "en to fr" in cli("inspect", checkpoint(**NO_PAIR)).ok()
    cli("inspect", checkpoint(**NO_PAIR), "--langs", "fr-en").refused("swapped")


def test_the_pair_comes_from_file_names_or_is_asked_for(cli, checkpoint, tiny, write):
    path = checkpoint(model=tiny(words=(10, 10)), **NO_PAIR)
    cli("inspect", path).refused("--langs", "en-fr or fr-en")
    assert "en to fr" in cli("inspect", path, "--langs", "en-fr").ok()
    write("data-bin/train.en-fr.en.idx", [])
    assert "en to fr" in cli("inspect", path).ok()
    cli("inspect", path, "--langs", "fr-en").refused("translates en into fr")


def test_langs_gives_real_names_to_src_and_tgt(cli, checkpoint, tiny, write):
    path = checkpoint(model=tiny(words=(3, 4)), source_lang="src", target_lang="tgt")
    write("run/codes", ["#version: 0.2", "e 1</w>"])
    for old, new in (("en", "src"), ("fr", "tgt")):
        (path.parent / f"dict.{old}.txt").rename(path.parent / f"dict.{new}.txt")
    assert "--langs" in cli("inspect", path).err
    assert "de to it" in cli("inspect", path, "--langs", "de-it").ok()


def test_langs_cannot_contradict_recorded_languages(cli, checkpoint):
    cli("inspect", checkpoint(), "--langs", "en-de").refused("translates en into fr")


def test_a_joined_dictionary_must_be_one(cli, checkpoint, tiny):
    cli("inspect", checkpoint(model=tiny(words=(10, 10), tied="all"))).refused("one dictionary", "differ")


@pytest.mark.parametrize("name", ["run/bpe.codes", "run/bpecodes", "run/codes", "data-bin/code"])
def test_codes_are_found(checkpoint, tiny, write, name):
    write(name, ["#version: 0.2", "e 1</w>"])
    assert b"e 1</w>" in load_model(checkpoint(model=tiny(words=(3, 4)))).pipeline.codes


def test_the_same_tokens_in_another_order_are_not_the_dictionary(cli, checkpoint, write):
    path = checkpoint(
        model=load_model("levt"), edit=lambda state: state["optimizer_history"][0].update(num_updates=9000)
    )
    cli("inspect", path).ok()
    rows = (path.parent / "dict.en.txt").read_text("utf-8").splitlines()
    rng = random.Random(0)
    nearly = [row for _, row in sorted((rank * rng.gauss(1, 0.02), row) for rank, row in enumerate(rows))]
    shutil.copy(write("run/dict.en.txt", nearly), path.parent / "dict.fr.txt")
    cli("inspect", path).refused("dict.en.txt", "not the dictionary")


def test_an_untrained_model_gets_only_a_warning(cli, checkpoint):
    model = load_model("levt")
    noise = torch.randn(8000, 256, generator=torch.Generator().manual_seed(0))
    outcome = cli("inspect", checkpoint(model=replace(model, weights=model.weights | {"target_embedding": noise})))
    assert outcome.ok()
    assert "barely trained" in outcome.err
