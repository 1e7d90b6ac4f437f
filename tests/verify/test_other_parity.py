"""CMLM, the two NATs and the Insertion Transformer against fairseq. Random weights also write markers and masks."""

from dataclasses import replace

import pytest
import torch

from levtprobe import Decoding, Engine, load_model
from levtprobe.checkpoint.fairseq_export import export_model
from levtprobe.text.ids import BOS, EOS, UNK
from levtprobe.verify.compare_passes import compare_passes
from tests.verify.test_parity import LEARNED, PRENORM, changed, load_both, sentences

pytestmark = pytest.mark.slow

CMLM, NAT = "--arch cmlm_transformer --share-all-embeddings", "--arch nonautoregressive_transformer"
VARIANTS = {
    "cmlm": f"{CMLM} --no-scale-embedding",
    "cmlm-second": f"{CMLM} --no-scale-embedding {PRENORM}",
    "cmlm-offset-args": f"{CMLM} --pred-length-offset {LEARNED} --layernorm-embedding --no-scale-embedding",
    "nat": f"{NAT} --decoder-embed-dim 16",
    "nat-copy": f"{NAT}_wmt_en_de --src-embedding-copy --pred-length-offset {PRENORM} --layernorm-embedding",
    "iterative": f"--arch iterative_nonautoregressive_transformer {LEARNED}",
    "iterative-copy": "--arch iterative_nonautoregressive_transformer --src-embedding-copy",
    "insertion": "--arch insertion_transformer",
    "insertion-second": f"--arch insertion_transformer {PRENORM} --activation-fn gelu",
}
FROM_NOTHING = [replace(sentence, start=()) for sentence in sentences(40)]
SETTINGS = {
    "cmlm": [Decoding(), Decoding(1), Decoding(4, length_beam=4), Decoding(length_beam=3, stop_early=True)],
    "nat": [Decoding(), Decoding(length_beam=5), Decoding(3, length_beam=2)],
    "iterative": [Decoding(), Decoding(3, length_beam=3)],
    "insertion": [Decoding(4), Decoding(3, eos_penalty=0.7)],
}


def assert_same(fairseq, models, decoding, lines=FROM_NOTHING):
    differences = compare_passes(fairseq, models, lines, decoding)
    # In a length beam, fairseq prefers a row of nothing but padding, whose mean score is NaN.
    differences = [own for own in differences if (own.verdict, own.theirs) != ("marker", ())]
    assert [difference for difference in differences if difference.verdict != "tie"] == []
    assert len(differences) <= 1


@pytest.mark.parametrize("name", VARIANTS)
def test_every_pass_equals_fairseqs(built, fairseq, name):
    models = load_both(fairseq, built / f"{name}.pt")
    for decoding in SETTINGS[name.split("-")[0]]:
        assert_same(fairseq, models, decoding)


@pytest.mark.parametrize("name", VARIANTS)
def test_fairseq_computes_the_same_from_an_export(built, fairseq, name, tmp_path):
    model = load_model(built / f"{name}.pt")
    export_model(model, tmp_path / "model.pt")
    (again,) = load_both(fairseq, tmp_path / "model.pt")
    assert again.fingerprint == model.fingerprint
    assert_same(fairseq, [model], Decoding(3))


@pytest.mark.parametrize("name", ["cmlm", "insertion"])
def test_an_ensemble_equals_fairseqs(built, fairseq, name):
    assert_same(fairseq, load_both(fairseq, built / f"{name}.pt", built / f"{name}-second.pt"), Decoding(3))


@pytest.mark.parametrize("name", ["iterative", "insertion"])
def test_decoding_from_a_start_equals_fairseqs(built, fairseq, name):
    assert_same(fairseq, load_both(fairseq, built / f"{name}.pt"), Decoding(3), sentences(20))


def test_the_random_models_reach_the_awkward_cases(built):
    def traces(name, decoding):
        return [trace for (trace,) in Engine(built / f"{name}.pt").decode(FROM_NOTHING, [decoding.condition()])]

    written = traces("iterative", Decoding()) + traces("nat", Decoding())
    assert any({BOS, EOS} & {*played.after} for trace in written for played in trace.history)
    assert not any({BOS, EOS} & {*trace.output} for trace in written)
    assert any(trace.rounds < 10 and UNK in trace.output for trace in traces("cmlm", Decoding(stop_early=True)))
    assert {trace.rounds for trace in traces("cmlm", Decoding())} == {10}
    for name in ("insertion", "insertion-second"):
        assert {0, 1} == {gap for trace in traces(name, Decoding(4)) for r in trace.history for gap in r.gaps}


@pytest.mark.parametrize(
    ("name", "weight", "stage"),
    [("nat", "length_head", "length"), ("nat", "token_head", "token"), ("insertion", "gap_projection", "insert")],
)
def test_a_fault_is_found_at_its_step(built, fairseq, name, weight, stage):
    (model,) = load_both(fairseq, built / f"{name}.pt")
    faulty = changed(model, f"{weight}.weight", lambda matrix: matrix.roll(1, 0))
    differences = compare_passes(fairseq, [faulty], FROM_NOTHING, Decoding(1))
    assert {(found.step, found.verdict) for found in differences} == {(f"round 1, {stage}", "disagreement")}


def test_a_wrong_schedule_of_masks_is_found(built, fairseq, monkeypatch):
    monkeypatch.setattr("levtprobe.decode.mask_predict.mask_count", lambda length, done, rounds: length)
    differences = compare_passes(fairseq, load_both(fairseq, built / "cmlm.pt"), FROM_NOTHING, Decoding(2))
    assert {(found.step, found.verdict) for found in differences} == {("round 2, mask", "disagreement")}


def test_a_tie_between_lengths_is_told_from_a_fault(built, fairseq, tmp_path):
    tied = changed(load_model(built / "nat.pt"), "length_head.weight", torch.zeros_like)
    export_model(tied, tmp_path / "model.pt")
    load_both(fairseq, tmp_path / "model.pt")
    nudged = changed(tied, "length_head.weight", lambda matrix: matrix + 1e-5 * torch.eye(256, 24))
    assert {found.verdict for found in compare_passes(fairseq, [nudged], FROM_NOTHING, Decoding())} == {"tie"}
