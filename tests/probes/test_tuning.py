import numpy as np
import pytest
import sacrebleu

from levtprobe import Decoding, DeleteScores, GapScores, Round, Sentence, Step, TestSet, Trace, tune
from levtprobe.decode.drafts import rerank
from levtprobe.text.segments import Segments


def test_rerank_picks_the_output_that_the_model_would_leave_alone():
    def ending(token, delete, insert):
        odds, nothing = np.log([delete / (1 - delete)]), np.log([1 - insert, 1.0])
        scores = {"delete": DeleteScores(odds), "placeholder": GapScores(nothing, None, None)}
        last = Round([Step.unchanged(stage, (token,), own) for stage, own in scores.items()])
        return Trace((), (token,), output_scores=last)

    traces = [ending(5, 0.05, 0.4), ending(6, 0.2, 0.2), ending(7, 0.4, 0.0)]  # 0.57, 0.64 and 0.6.
    assert rerank(Sentence((4,)), traces).output == (6,)


@pytest.mark.parametrize("settings", [{"max_rounds": 1}, {"first_length": "source", "first_scale": 4.0}])
def test_rerank_scores_each_output_itself(levt, sample, settings):
    """After one round, the last round has scored only the start. At the insertion cap it has scored no gap."""
    from levtprobe import Condition, Engine, Policy, Threshold

    engine, side, entry = Engine([levt]), levt.pipeline.source, Decoding(candidates=4, **settings).condition()
    read_only = Policy(Threshold(1.0), lambda sentence, tokens, scores: [0] * (len(tokens) + 1), capped=False)

    def log_probability_of_no_change(source, output):
        [[trace]] = engine.decode([Sentence(source, start=output)], [Condition(policy=read_only, max_rounds=1)])
        scored = trace.round(1)
        return np.log1p(-scored.delete_scores.probabilities).sum() + scored.gap_scores.nothing.sum()

    for line in sample["en"][:8]:
        source = side.vocabulary.encode(side.tokenize(line))
        [[chosen, *drafts]] = engine.decode([Sentence(source)], [entry, *entry.conditions])
        assert chosen.output == max((d.output for d in drafts), key=lambda o: log_probability_of_no_change(source, o))


def test_candidates_spread_round_the_first_length(levt):
    from levtprobe import Engine

    entry = Decoding(first_length="source", first_scale=2.0, candidates=3).condition()
    [traces] = Engine([levt]).decode([Sentence((5, 6, 7))], entry.conditions)
    assert [len(trace.at(1, "token")) for trace in traces] == [6, 7, 5]


@pytest.mark.slow
def test_the_gain_is_what_the_written_policy_gives_on_unseen_lines(cli, probe, few, write, sample, any_size_is_enough):
    unseen = {name: write(f"unseen.{name}", sample[name][-8:]) for name in ("en", "fr")}
    held_out = "--test-src", unseen["en"], "--test-ref", unseen["fr"]
    table = cli("tune", "--src", few["en"], "--ref", few["fr"], *held_out, "-o", "new/policy.toml").ok()
    plain, tuned = (
        sacrebleu.corpus_bleu(
            cli("translate", "-i", unseen["en"], *options).ok().splitlines(), [sample["fr"][-8:]]
        ).score
        for options in ([], ["--policy", "new/policy.toml"])
    )
    assert f"{tuned:.2f}" in table.splitlines()[-1]
    assert f"{tuned - plain:+.2f} [" in table.splitlines()[-1]
    found = probe("quality", "--policy", "new/policy.toml", data=("--src", unseen["en"], "--ref", unseen["fr"]))
    assert found["levt", "default", "bleu"] == pytest.approx(tuned)
    cli("tune", "--src", few["en"], "--ref", few["fr"], "-o", "new/policy.toml").refused("--overwrite")
    cli(
        "tune", "--src", few["en"], "--ref", few["fr"], "--test-src", few["en"], "--test-ref", few["fr"], "-o", "p"
    ).refused("overlap")


def test_a_repeated_source_is_never_on_both_sides_and_the_cost_limit_holds(rigged):
    sources = [f"the {number}" for number in range(20)] * 3
    tuning = tune(rigged(gap=1), TestSet(Segments("s", sources), Segments("r", ["le de la et"] * 60)), max_cost=1)
    assert (tuning.search_lines, tuning.held_out_lines) == (42, 18)
    assert all(option.cost <= 1 for option in tuning.options)
