import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from levtprobe import BestLength, Condition, Engine, InputError, Policy, Runtime, Sentence, Threshold, load_model
from levtprobe.decode.policy import ForcedLength, RankedLength, SampledLength
from levtprobe.decode.rule_inputs import DeleteScores, GapScores
from levtprobe.model.network import Network
from levtprobe.text.ids import BOS, EOS, PAD, PLACEHOLDER, UNK


@pytest.fixture(scope="module")
def sentences(levt, sample):
    source, target = levt.pipeline.source, levt.pipeline.target
    return [
        Sentence(source.vocabulary.encode(source.tokenize(en)), line, target.vocabulary.encode(target.tokenize(tm)))
        for line, (en, tm) in enumerate(zip(sample["en"][::6][:30], sample["tm"][::6][:30], strict=True))
    ]


def decode(model, sentences, condition=None, runtime=None):
    return [traces[0] for traces in Engine([model], runtime).decode(sentences, [condition or Condition()])]


def story(trace):
    return trace.output, list(trace.steps())


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fast"])
def test_batching_and_order_change_nothing(levt, sentences, precision):
    expected = decode(levt, sentences, runtime=Runtime("cpu", precision))
    for batch_tokens in (1, 150, 700):
        order = random.Random(batch_tokens).sample(range(len(sentences)), len(sentences))
        found = decode(levt, [sentences[i] for i in order], runtime=Runtime("cpu", precision, batch_tokens))
        assert list(map(story, found)) == [story(expected[i]) for i in order]


def test_each_step_follows_from_the_one_before(levt, sentences):
    for trace in decode(levt, sentences, Condition(policy=Policy(Threshold(0.2), BestLength(2.0)))):
        tokens = trace.start
        for played in trace.history:
            assert played.before == tokens
            assert played.kept == tuple(t for t, gone in zip(tokens, played.deleted, strict=True) if not gone)
            assert tuple(t for t in played.placed if t != PLACEHOLDER) == played.kept
            assert list(map(len, played.inserted())) == list(played.gaps)
            assert all(
                new == old or old in (PLACEHOLDER, UNK) for old, new in zip(played.placed, played.after, strict=True)
            )
            assert min(played.after, default=UNK) >= UNK
            tokens = played.after
        assert trace.output == tokens
        assert all(played.changed for played in trace.history[:-1])
        assert trace.rounds == 10 or not trace.history[-1].changed


def test_conditions_together_equal_each_alone_and_score_each_state_once(levt, sentences, monkeypatch):
    conditions = [Condition(altered={2: Policy(Threshold(p))}) for p in (0.1, 0.5, 0.9)] + [Condition()]
    alone = [list(map(story, decode(levt, sentences[:8], condition))) for condition in conditions]
    seen, original = Counter(), Network.decode

    def spy(network, head, targets, encoder_output, owners, rows, copied):
        parts = np.split(targets.tokens, targets.spans.starts[1:])
        seen.update((head == "token", owner, tuple(part)) for owner, part in zip(owners, parts, strict=True))
        return original(network, head, targets, encoder_output, owners, rows)

    monkeypatch.setattr(Network, "decode", spy)
    together = list(Engine([levt]).decode(sentences[:8], conditions))
    assert [[story(traces[index]) for traces in together] for index in range(4)] == alone
    assert set(seen.values()) == {1}
    assert alone[1] == alone[3] != alone[0]


def test_a_settled_sentence_waits_for_its_altered_round(rigged):
    model, sentence = rigged(gap=0), Sentence((5, 6), start=(7, 8))

    def run(policy, number=3):
        return decode(model, [sentence], Condition(altered={number: policy}))[0]

    assert decode(model, [sentence])[0].rounds == 1
    assert run(Policy(Threshold(0.4))).rounds == 1  # The alteration made no difference.
    assert run(Policy(Threshold(0.0)), number=11).rounds == 1  # It lies past the limit.
    emptied = run(Policy(Threshold(0.0)))
    assert [played.after for played in emptied.history] == [(7, 8), (7, 8), (), ()]


def test_an_idle_altered_round_does_not_stop_what_plain_decoding_would_change(rigged):
    condition = Condition(altered={1: Policy(Threshold(1.0))})
    [trace] = decode(rigged(gap=0, delete=True), [Sentence((5,), start=(7, 8))], condition)
    assert [played.after for played in trace.history] == [(7, 8), (), ()]


def test_the_cap_limits_each_gap_and_stops_insertion_but_not_a_forced_length(rigged):
    [trace] = decode(rigged(gap=255), [Sentence((5,) * 4)])
    assert (len(trace.output), trace.rounds, trace.cut) == (12, 2, False)  # 2 x (4 + 2 markers).
    forced = Condition(altered={1: Policy(insert=ForcedLength(0, 40), capped=False)})
    assert len(decode(rigged(gap=255), [Sentence((5,) * 4)], forced)[0].output) == 40


def test_runaway_insertion_is_cut_at_the_last_position(rigged):
    [trace] = decode(rigged(gap=255), [Sentence((5,) * 20, start=(7,) * 30)])
    assert (len(trace.output), trace.cut) == (62, True)
    assert trace.output.count(7) == 30


@pytest.mark.parametrize("marker", [BOS, PAD, EOS])
def test_a_marker_is_never_a_word(rigged, marker):
    assert set(decode(rigged(gap=1, token=marker), [Sentence((5,))])[0].output) == {10}


def test_a_cycle_runs_to_the_limit_and_depends_on_its_parity(rigged):
    def drop_pairs(sentence, tokens, scores):
        return [len(tokens) == 2] * len(tokens)

    def append(sentence, tokens, scores):
        return [0] * len(tokens) + [1]

    for limit, output in ((9, (10,)), (10, (10, 10))):
        [trace] = decode(
            rigged(gap=0), [Sentence((5,))], Condition(policy=Policy(drop_pairs, append), max_rounds=limit)
        )
        assert (trace.output, trace.rounds) == (output, limit)


def test_a_blank_source_gives_a_blank_output(rigged):
    blank, other = decode(rigged(gap=1), [Sentence((), start=(7,)), Sentence((5,))])
    assert (blank.output, blank.rounds) == ((), 0)
    assert other.output


def test_an_ensemble_averages_two_different_models_probabilities(levt, sentences):
    """Both are given the same start, so their first scores are of the same tokens."""
    models, condition = [levt, load_model("levt-kd")], Condition(lambda sentence: sentence.source[::2], max_rounds=1)

    def deletion_probabilities(chosen):
        traces = Engine(chosen).decode(sentences[:6], [condition])
        return np.concatenate([own.round(1).delete_scores.probabilities for [own] in traces])

    first, second = map(deletion_probabilities, models)
    assert np.abs(first - second).max() > 0.1
    assert deletion_probabilities(models) == pytest.approx((first + second) / 2, abs=1e-5)


def test_a_teacher_cannot_join_an_ensemble(levt):
    with pytest.raises(InputError, match="must have one architecture"):
        Engine([levt, replace(levt, config=replace(levt.config, arch="transformer", exits=None))])


def test_the_threshold_is_strict():
    scores = DeleteScores(np.array([-1.0, 0.0, 1e-6, 2.0], np.float32))
    assert Threshold()(None, (), scores) == [False, False, True, True]
    for p in (0.0, 0.1, 0.3, 0.9, 1.0):
        assert Threshold(p)(None, (), scores) == (scores.probabilities > p).tolist()


def gap_scores(probabilities):
    log_probs = np.log(np.array(probabilities, np.float32))
    return GapScores(log_probs[:, 0], log_probs[:, 1:].argmax(1) + 1, log_probs[:, 1:].max(1), log_probs)


def test_length_rules():
    scores = gap_scores([[0.5, 0.2, 0.3], [0.4, 0.4, 0.2]])
    assert BestLength()(None, (), scores) == RankedLength(1)(None, (), scores) == [0, 0]
    assert BestLength(0.6)(None, (), scores) == RankedLength(1, 0.6)(None, (), scores) == [2, 1]
    assert RankedLength(3)(None, (), scores) == [1, 2]
    assert [ForcedLength(0.5)(Sentence((5,) * n), (), scores) for n in (0, 4, 5)] == [[1], [2], [3]]


def test_sampled_lengths_follow_the_softmax_and_depend_on_seed_and_line_alone():
    scores = gap_scores([[0.5, 0.2, 0.3]] * 5000)
    draws = SampledLength(1)(Sentence((5,), 3), (), scores)
    assert np.bincount(draws) / 5000 == pytest.approx([0.5, 0.2, 0.3], abs=0.025)
    assert draws == SampledLength(1)(Sentence((6, 7), 3), (), scores)
    assert SampledLength(2)(Sentence((5,), 3), (), scores) != draws != SampledLength(1)(Sentence((5,), 4), (), scores)
