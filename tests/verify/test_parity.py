"""Tiny checkpoints that real fairseq builds, one for each setting that changes the arithmetic."""

import random
from dataclasses import replace

import pytest
import torch

from levtprobe.checkpoint.fairseq_export import export_model
from levtprobe.checkpoint.load import LoadOptions, load_model
from levtprobe.decode.rule_inputs import Sentence
from levtprobe.errors import InputError
from levtprobe.model.packing import Packed
from levtprobe.model.runtime import Runtime
from levtprobe.text.ids import BOS, EOS, UNK
from levtprobe.verify.compare import compare_refinement, compare_search

pytestmark = pytest.mark.slow

PRENORM = "--encoder-normalize-before --decoder-normalize-before"
LEARNED = "--encoder-learned-pos --decoder-learned-pos"
SUPPORTED = {
    "plain": "",
    "second": "--decoder-layers 3 --no-share-discriminator --early-exit 1,2,3",
    "half": "",
    "args": "--decoder-normalize-before",
    "omegaconf": "--activation-fn tanh",
    "prenorm": PRENORM,
    "old-version": PRENORM,
    "no-final-norm": f"{PRENORM} --no-decoder-final-norm",
    "learned": LEARNED,
    "no-positions": "--no-token-positional-embeddings",
    "odd-width": "--encoder-embed-dim 21 --encoder-attention-heads 3 --decoder-attention-heads 7",
    "two-widths": "--decoder-embed-dim 16 --decoder-ffn-embed-dim 20",
    "unscaled": "--no-scale-embedding",
    "embedding-norm": "--layernorm-embedding",
    "tied-all": "--share-all-embeddings --no-scale-embedding",
    "tied-output": "--share-decoder-input-output-embed",
    "gelu": "--activation-fn gelu",
    "gelu-fast": "--activation-fn gelu_fast",
    "linear": "--activation-fn linear",
    "exits": "--decoder-layers 3 --early-exit 1,3,2",
    "own-gap-stack": "--no-share-maskpredictor --early-exit 2,3,6",
    "own-stacks": f"--no-share-discriminator --no-share-maskpredictor --early-exit 3,1,2 {PRENORM}",
    "joint-stack": "--no-share-discriminator --share-discriminator-maskpredictor --early-exit 2,1,2",
    "short-joint-stack": "--no-share-discriminator --share-discriminator-maskpredictor --early-exit 1,2,2",
    "harmless": "--encoder-layerdrop 0.5 --dropout 0.5 --sampling-for-deletion",
    "teacher": "",
    "teacher-all": f"{PRENORM} {LEARNED} --layernorm-embedding --share-all-embeddings --decoder-layerdrop 0.5",
    "teacher-nested": "--encoder-normalize-before --activation-fn gelu",
    "teacher-nested-omegaconf": "--decoder-learned-pos",
}
REFUSED = {
    "nacrf_transformer": "--arch nacrf_transformer",
    "decoder_layerdrop": "--decoder-layerdrop 0.1",
    "cross_self_attention": "--cross-self-attention",
    "quant_noise_pq": "--quant-noise-pq 0.1",
    "decoder_output_dim": "--decoder-output-dim 8",
}

VARIANTS = SUPPORTED | REFUSED


def load_both(fairseq, *paths):
    loaded = [LoadOptions().read_file(path) for path in paths]
    fairseq.load(paths, loaded[0][1])
    return [model for model, _ in loaded]


def sentences(count=12):
    rng = random.Random(1)

    def words(fewest):
        return tuple(rng.randrange(UNK, 30) for _ in range(rng.randint(fewest, 8)))

    return [Sentence(words(1), line, words(0) if line % 2 else ()) for line in range(count)]


def assert_same_scores(fairseq, model):
    source, tokens = (5, 9, UNK, 20, 11), (7, UNK, 12, 12, UNK, 25)
    network = model.network(Runtime("cpu"))
    encoder_output = network.encode([source])
    if model.config.arch == "levt":
        packed = Packed.of([tokens], BOS, EOS)
        logits = {
            "delete": network.delete_head(network.decode("delete", packed, encoder_output))[1:7],
            "placeholder": network.gap_logits(network.decode("placeholder", packed, encoder_output), packed.gap_rows())[
                :7
            ],
            "token": network.token_head(network.decode("token", packed, encoder_output))[1:7],
        }
    else:
        logits = {
            "token": network.token_head(network.decode("token", Packed.of([tokens], EOS, None), encoder_output))[:7]
        }
    for stage, ours in logits.items():
        theirs = torch.tensor(fairseq.call("scores", stage=stage, source=source, tokens=tokens))
        torch.testing.assert_close(ours.log_softmax(1), theirs, atol=2e-5, rtol=0)


def assert_same_decoding(fairseq, models, eos_penalty=0.0, max_rounds=4):
    if models[0].config.arch == "levt":
        differences = compare_refinement(fairseq, models, sentences(), eos_penalty, max_rounds)
    else:
        differences = compare_search(fairseq, models[0], sentences(4), 4)
    assert [difference for difference in differences if difference.verdict != "tie"] == []
    assert len(differences) <= 1


@pytest.mark.parametrize("name", SUPPORTED)
def test_a_setting_gives_fairseqs_scores_and_steps(built, fairseq, name):
    models = load_both(fairseq, built / f"{name}.pt")
    assert_same_scores(fairseq, models[0])
    assert_same_decoding(fairseq, models)


@pytest.mark.parametrize("name", SUPPORTED)
def test_fairseq_computes_the_same_from_an_export(built, fairseq, name, tmp_path):
    model = load_model(built / f"{name}.pt")
    export_model(model, tmp_path / "model.pt")
    (again,) = load_both(fairseq, tmp_path / "model.pt")
    assert again.fingerprint == model.fingerprint
    assert_same_scores(fairseq, model)


def test_squared_relu_which_fairseqs_options_do_not_offer(built, fairseq, tmp_path):
    model = load_model(built / "plain.pt")
    export_model(replace(model, config=replace(model.config, activation="relu_squared")), tmp_path / "model.pt")
    assert_same_scores(fairseq, *load_both(fairseq, tmp_path / "model.pt"))


@pytest.mark.parametrize("name", REFUSED)
def test_other_settings_are_refused_by_name(built, name):
    with pytest.raises(InputError, match=f"(setting|architecture) {name}"):
        load_model(built / f"{name}.pt")


def test_the_random_models_use_every_head(built, fairseq):
    load_both(fairseq, built / "plain.pt")
    sources, starts = zip(*((sentence.source, sentence.start) for sentence in sentences()), strict=True)
    answers = fairseq.call("refine", sources=sources, starts=starts, eos_penalty=0, max_rounds=4)
    firsts = [(len(start) + 2, *map(len, answer["steps"][:2])) for start, answer in zip(starts, answers, strict=True)]
    assert any(2 < kept < before for before, kept, _ in firsts)
    assert any(placed > kept for _, kept, placed in firsts)
    assert len({token for answer in answers for token in answer["output"]}) > 5


@pytest.mark.parametrize(("eos_penalty", "max_rounds"), [(0, 1), (0.7, 10), (3, 5)])
def test_an_ensemble_equals_fairseqs(built, fairseq, eos_penalty, max_rounds):
    models = load_both(fairseq, built / "plain.pt", built / "second.pt", built / "prenorm.pt")
    assert_same_decoding(fairseq, models, eos_penalty, max_rounds)


def changed(model, name, change):
    return replace(model, weights=model.weights | {name: change(model.weights[name].clone())})


@pytest.mark.parametrize(("head", "stage"), [("delete", "delete"), ("gap", "placeholder"), ("token", "token")])
def test_a_fault_is_found_at_its_step(built, fairseq, head, stage):
    (model,) = load_both(fairseq, built / "plain.pt")
    faulty = changed(model, f"{head}_head.weight", lambda weight: weight.roll(1, 0))
    differences = compare_refinement(fairseq, [faulty], sentences(), 0, 1)
    assert {(found.step, found.verdict) for found in differences} == {(f"round 1, {stage}", "disagreement")}


def test_a_tie_is_told_from_a_fault(built, fairseq, tmp_path):
    level = changed(load_model(built / "plain.pt"), "delete_head.weight", torch.zeros_like)
    export_model(level, tmp_path / "model.pt")
    load_both(fairseq, tmp_path / "model.pt")
    nudged = changed(level, "delete_head.weight", lambda weight: weight + 1e-7 * torch.eye(2, 24))
    assert {found.verdict for found in compare_refinement(fairseq, [nudged], sentences(), 0, 3)} == {"tie"}


@pytest.mark.parametrize(
    ("verdict", "name", "row"), [("length", "gap", 255), *(("marker", "token", row) for row in range(3))]
)
def test_fairseqs_own_faults_are_named(built, fairseq, tmp_path, verdict, name, row):
    model = changed(load_model(built / "learned.pt"), "stacks.decoder.1.norm.bias", lambda bias: bias + 0.5)
    model = changed(model, "delete_head.weight", torch.zeros_like)
    model = changed(model, f"{name}_head.weight", lambda weight: weight.index_fill(0, torch.tensor(row), 1))
    export_model(model, tmp_path / "model.pt")
    load_both(fairseq, tmp_path / "model.pt")
    long = [replace(sentence, source=sentence.source * 4) for sentence in sentences()]
    assert {found.verdict for found in compare_refinement(fairseq, [model], long, 0, 3)} == {verdict}
