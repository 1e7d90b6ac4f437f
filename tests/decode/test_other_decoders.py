"""The engine and the probes work with a decoder that is not a LevT's."""

from dataclasses import replace

import pytest

import levtprobe
from levtprobe import Condition, Engine, InputError, Round, Sentence, Step, TestSet
from levtprobe.decode.decoder import Decoder
from levtprobe.model.architectures import ARCHITECTURES


class Rotator(Decoder):
    """Starts from the source, and moves its first token to the end in each of three rounds."""

    def start(self, sentence, tokens, condition):
        return sentence.source, 0

    def play(self, moves):
        rounds = []
        for tokens, done in (move.state for move in moves):
            origins = [*range(1, len(tokens)), 0]
            after = tuple(tokens[origin] for origin in origins)
            rounds.append(Round([Step("reorder", tokens, after, origins)], state=(after, min(done + 1, 3))))
        return rounds

    def has_settled(self, played):
        return played.state[1] == 3


@pytest.fixture
def rotator(levt, monkeypatch):
    row = replace(ARCHITECTURES["levt"], stages=("reorder",), decoder=f"{__name__}:Rotator")
    monkeypatch.setitem(ARCHITECTURES, "rotator", row)
    return replace(levt, config=replace(levt.config, arch="rotator", exits=None))


def test_the_engine_follows_the_decoders_own_state_and_stop_rule(rotator):
    [[whole, short]] = Engine(rotator).decode([Sentence((4, 5, 6, 7))], [Condition(), Condition(max_rounds=1)])
    assert list(whole.steps()) == [(n, "reorder", (4, 5, 6, 7, 4, 5, 6)[n : n + 4]) for n in (1, 2, 3)]
    assert (whole.output, whole.at(9, "reorder"), short.output) == ((7, 4, 5, 6), (7, 4, 5, 6), (5, 6, 7, 4))


def test_a_probe_runs_only_on_the_stages_that_it_needs(rotator):
    test = TestSet(["1 2 3 4 5"], ["4 5 1 2 3"])
    found = {record.metric: record.value for record in levtprobe.probe("quality", rotator, test).records}
    assert (found["bleu"], found["rounds"]) == (pytest.approx(100), 3)
    with pytest.raises(InputError, match="no delete stage"):
        levtprobe.probe("forced-deletion", rotator, test)
