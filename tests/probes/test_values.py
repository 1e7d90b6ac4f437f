"""The values of single probes, against counts made in another way."""

import json
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest
import sacrebleu

import levtprobe
from levtprobe import Condition, Engine, Policy, Sentence, Threshold, Translator
from levtprobe.checkpoint.folder import save_model
from levtprobe.text.alignment import align


def lines(path):
    return path.read_text(encoding="utf-8").splitlines()


def test_cycles_are_counted_from_the_steps_that_translate_prints(cli, probe, sample, write):
    data, options = (write("s", sample["en"][::3]), write("r", sample["fr"][::3])), ("--eos-penalty", "4")
    endings = []
    for line in cli("translate", "-i", data[0], "--format", "jsonl", *options).ok().splitlines():
        *earlier, last = [[], *(step["tokens"] for step in json.loads(line)["steps"][2::3])]
        endings.append("settled" if last == earlier[-1] else "cycled" if last in earlier else "hit-limit")
    found = probe("convergence", *options, data=("--src", data[0], "--ref", data[1]))
    assert "cycled" in endings and "settled" in endings
    for ending in ("settled", "cycled", "hit-limit"):
        assert found["levt", "final", ending] == pytest.approx(endings.count(ending) / len(endings))


def test_sampled_lengths_pool_the_draws_of_all_seeds(probe, few, levt):
    def draw(seed):
        def rule(sentence, tokens, scores):
            chances = np.random.default_rng([seed, sentence.line]).random(len(tokens) + 1)
            return [
                np.searchsorted(np.exp(row).cumsum(), x) for row, x in zip(scores.distribution(), chances, strict=True)
            ]

        return Condition(altered={2: Policy(insert=rule)})

    english, french = levt.pipeline.source, levt.pipeline.target
    sentences = [
        Sentence(english.vocabulary.encode(english.tokenize(text)), n) for n, text in enumerate(lines(few["en"]))
    ]
    outputs = [trace.output for traces in Engine(levt).decode(sentences, [draw(7), draw(8)]) for trace in traces]
    texts = [french.detokenize(french.vocabulary.decode(output)) for output in outputs]
    references = [line for line in lines(few["fr"]) for _ in range(2)]

    found = probe("sampled-length", "--seeds", "2", "--seed", "7")
    assert found["levt", "sampled", "bleu"] == pytest.approx(sacrebleu.corpus_bleu(texts, [references]).score)
    assert found["levt", "sampled", "bleu"] != found["levt", "default", "bleu"]
    assert found["levt", "sampled", "length"] == pytest.approx(np.mean(list(map(len, outputs))))
    repeats = [sum(a == b for a, b in pairwise(output)) for output in outputs]
    assert found["levt", "sampled", "duplicates"] == pytest.approx(np.mean(repeats))


def test_invalid_words_by_hand(probe, rigged, tmp_path, write):
    """This model leaves its start alone. Of the nine words, only dormt and chxa are nowhere to be found."""
    save_model(rigged(gap=0), tmp_path / "m")
    data = "--src", write("s", ["Zorglub sleeps.", "Yes."]), "--ref", write("r", ["Il roupillote.", "Oui."])
    starts = write("t", ["Zorglub roupillote et dormt 42 chxa.", "Oui, le chat dort."])
    found = probe("invalid-words", "-m", "m", "--tm", starts, data=data)
    expected = {"words": 2, "words-share": 2 / 9, "sentences": 1, "sentences-share": 1 / 2}
    assert {metric: found["m+tm", "final", metric] for metric in expected} == pytest.approx(expected)


def test_gap_calibration_compares_true_and_predicted_lengths(levt, sample):
    sources, references, side = sample["en"][::5], sample["fr"][::5], levt.pipeline.target
    drafts = Translator(levt, levtprobe.Decoding(max_rounds=1)).translate(sources)
    sentences, true_lengths = [], []
    for draft, reference in zip(drafts, references, strict=True):
        edits = align(draft.trace.output, side.vocabulary.encode(side.tokenize(reference)))
        kept = tuple(token for token, deleted in zip(draft.trace.output, edits.delete, strict=True) if not deleted)
        sentences.append(Sentence(draft.source, start=kept))
        true_lengths += edits.gaps
    traces = Engine(levt).decode(sentences, [Condition(policy=Policy(Threshold(1.0), capped=False), max_rounds=1)])
    by_length = defaultdict(list)
    for true, predicted in zip(true_lengths, (gap for [own] in traces for gap in own.round(1).gaps), strict=True):
        by_length[str(true) if true < 5 else "5-and-over"].append((true, predicted))

    records = levtprobe.probe("calibration", levt, levtprobe.TestSet(sources, references)).records
    found = {(record.condition, record.metric): record.value for record in records}
    assert len(by_length) == 6
    for name, pairs in by_length.items():
        true, predicted = np.array(pairs).T
        expected = [true.mean(), predicted.mean(), np.mean(true == predicted), len(pairs) / len(true_lengths)]
        metrics = "true-length", "predicted-length", "accuracy", "share"
        assert [found[f"gap/true-{name}", metric] for metric in metrics] == pytest.approx(expected)
