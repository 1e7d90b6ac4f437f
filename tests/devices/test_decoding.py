"""Decoding on another device gives the CPU's tokens, and waits for the device only a few times in each pass.

There are far more sentences than allowed waits, so one wait for each sentence would break every bound.
"""

import random
from dataclasses import replace
from functools import partial

import pytest
import torch

from levtprobe import Condition, Decoding, Engine, Policy, Sentence, Threshold
from levtprobe.decode.beam import beam_search
from levtprobe.decode.condition import empty_start
from levtprobe.decode.policy import RankedLength, SampledLength
from levtprobe.decode.reranker import Reranker
from levtprobe.text.ids import UNK
from tests.decode.test_beam import teacher

SENTENCES = 30


@pytest.fixture(scope="module")
def sentences(levt):
    rng, words = random.Random(0), range(UNK + 1, levt.config.target_vocabulary)
    sources, starts = ([tuple(rng.choices(words, k=rng.randint(1, 9))) for _ in range(SENTENCES)] for _ in range(2))
    return list(map(Sentence, sources, range(SENTENCES), starts))


def stories(model, sentences, conditions, runtime):
    """Every step of every trace."""
    decoded = Engine(model, runtime).decode(sentences, conditions)
    return [(trace.output, list(trace.steps())) for traces in decoded for trace in traces]


def plain(model, sentences):
    return partial(stories, model, sentences, [Condition(empty_start, max_rounds=3)])


def whole_distributions(model, sentences):
    """These rules read the probability of every length of every gap."""
    policies = Policy(Threshold(0.3), RankedLength(2)), Policy(insert=SampledLength(1), confidences=True)
    conditions = [Condition(policy=policy, max_rounds=2, score_output=True) for policy in policies]
    return partial(stories, model, sentences, conditions)


def only(*families):
    return pytest.mark.parametrize("untrained", families, indirect=True)


def test_every_architecture_decodes_as_on_the_cpu(on_both, untrained, sentences):
    found, expected = on_both(plain(untrained, sentences))
    assert found == expected
    assert len({output for output, _ in expected}) > 5


def test_a_pass_or_a_beam_step_waits_a_few_times(simulated, untrained, sentences):
    simulated(plain(untrained, sentences))
    simulated.assert_waits_for_each_pass(reads=5, uploads=0)
    assert len(simulated.reads) < SENTENCES


@only("levt", "levt-own-stacks")
def test_rules_that_read_whole_distributions_decide_as_on_the_cpu(on_both, untrained, sentences):
    found, expected = on_both(whole_distributions(untrained, sentences))
    assert found == expected


@only("levt", "levt-own-stacks")
def test_whole_distributions_come_in_one_copy(simulated, untrained, sentences):
    simulated(whole_distributions(untrained, sentences))
    simulated.assert_waits_for_each_pass(reads=5, uploads=0)


@only("cmlm", "nat")
def test_an_ensemble_with_a_length_beam_decodes_as_on_the_cpu(on_both, untrained, sentences):
    other = replace(untrained, weights={name: tensor * 0.9 for name, tensor in untrained.weights.items()})
    condition = Decoding(max_rounds=2, length_beam=3).condition(None)
    found, expected = on_both(
        partial(stories, [untrained, other], [replace(s, start=()) for s in sentences], [condition])
    )
    assert found == expected


@pytest.mark.parametrize("batch_tokens", [None, 16])
def test_beams_that_end_at_different_steps_equal_the_cpus(on_both, sentences, batch_tokens):
    model, sources = teacher(), [tuple(UNK + token % 60 for token in own.source) for own in sentences[:12]]
    found, expected = on_both(lambda runtime: beam_search(model, sources, replace(runtime, batch_tokens=batch_tokens)))
    assert found == expected
    assert len(set(map(len, expected))) > 2


def reranking(model, sentences):
    pairs = [(sentence.source, sentence.start) for sentence in sentences]
    return torch.inference_mode()(lambda runtime: Reranker(model, model, runtime).scores(pairs))


@only("transformer")
def test_the_reranker_scores_as_on_the_cpu(on_both, untrained, sentences):
    found, expected = on_both(reranking(untrained, sentences))
    assert found == pytest.approx(expected, abs=1e-4)


@only("transformer")
def test_the_reranker_waits_twice_for_a_batch(simulated, untrained, sentences):
    simulated(reranking(untrained, sentences))
    simulated.assert_waits_for_each_pass(reads=2, uploads=0)  # The overflow check, and the scores.


def test_a_trained_model_translates_as_on_the_cpu(on_both, levt, sample):
    side = levt.pipeline.source
    sources = [Sentence(side.vocabulary.encode(side.tokenize(text))) for text in sample["en"][::16]]
    found, expected = on_both(partial(stories, replace(levt), sources, [Condition()]))
    assert found == expected
