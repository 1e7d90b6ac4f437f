"""Against answers that real fairseq gave earlier. These tests need no fairseq."""

import json
import os

import pytest

from levtprobe.checkpoint.load import load_model
from levtprobe.decode.condition import Condition
from levtprobe.decode.engine import Engine
from levtprobe.decode.policy import BestLength, Policy, Threshold
from levtprobe.decode.rule_inputs import Sentence
from levtprobe.files.hashing import digest
from levtprobe.files.reading import read_lines
from tests.verify.record_answers import ANSWERS, RUNS, sample_ids

LINES = int(os.environ.get("LEVTPROBE_REFERENCE_LINES", "300"))  # The files have 2,200.


def read_json(path):
    return [json.loads(line) for line in read_lines(path)]


def read_ids(side, path):
    return [side.vocabulary.encode(line.split()) for line in read_lines(path)[:LINES]]


def decode(model, sources, starts, eos_penalty=0.0):
    sentences = [Sentence(source, line, starts[line] if starts else ()) for line, source in enumerate(sources)]
    traces = Engine([model]).decode(sentences, [Condition(policy=Policy(insert=BestLength(eos_penalty)))])
    symbols = model.pipeline.target.vocabulary.decode
    return [{"output": " ".join(symbols(trace.output)), "rounds": trace.rounds} for (trace,) in traces]


@pytest.mark.parametrize(("name", "from_matches"), RUNS.items())
def test_the_bundled_models_on_the_bundled_sample(name, from_matches):
    model = load_model(name)
    header, *expected = read_json(ANSWERS / f"{name}.jsonl")
    sources, starts = sample_ids(model, from_matches)
    assert header["input"] == digest([sources, starts]), "the sample or its tokens changed: run record_answers.py"
    assert decode(model, sources, starts) == expected


@pytest.mark.parametrize(
    "run", ["levt", "levt.eos-penalty-2", "levt.from-matches", "levt-kd", "levt-tm", "levt-tm.from-matches"]
)
def test_the_reference_checkpoints_on_real_text(shared, run):
    model = load_model(shared / "reference" / f"{run.split('.')[0]}.pt")
    sources = read_ids(model.pipeline.source, shared / "corpus" / "test.bpe.en")
    starts = read_ids(model.pipeline.target, shared / "corpus" / "test.bpe.tm") if "matches" in run else None
    expected = read_json(shared / "reference" / "expected" / f"{run}.jsonl")[:LINES]
    assert decode(model, sources, starts, 2.0 if "penalty" in run else 0.0) == expected


def test_the_placeholder_head_on_damaged_references(shared):
    model, expected = load_model("levt"), shared / "reference" / "expected"
    sources = read_ids(model.pipeline.source, shared / "corpus" / "test.bpe.en")
    starts = read_ids(model.pipeline.target, expected / "damaged.bpe.fr")
    sentences = [Sentence(source, start=start) for source, start in zip(sources, starts, strict=True)]
    head_alone = Condition(policy=Policy(delete=Threshold(1), capped=False), max_rounds=1)
    gaps = [{"gaps": list(trace.round(1).gaps)} for (trace,) in Engine([model]).decode(sentences, [head_alone])]
    assert gaps == read_json(expected / "levt.damaged-gaps.jsonl")[:LINES]


@pytest.mark.parametrize("layout", ["checkpoint.pt", "legacy.pt"])
def test_a_model_that_fairseq_trained(shared, layout):
    folder = shared / "reference" / "tiny-prenorm"
    model = load_model(folder / layout)
    sources = read_ids(model.pipeline.source, folder / "test.bpe.en")
    assert decode(model, sources, None) == read_json(folder / "expected.jsonl")[:LINES]


@pytest.mark.parametrize("name", RUNS)
def test_the_bundled_models_are_the_reference_checkpoints(shared, name):
    assert load_model(name).fingerprint == load_model(shared / "reference" / f"{name}.pt").fingerprint
