import json
import random
from collections import Counter

import pytest

from levtprobe import InputError
from levtprobe.study.damage import Damaged, Removal, parse_rates

TOKENS = ("a@@", "b@@", "c", "le", "chat", "d@@", "e", "dort", "ici", ".")


@pytest.fixture
def damaged(levt):
    return lambda references, seed=1: Damaged(references, levt.pipeline.target, seed)


@pytest.mark.parametrize(
    ("kind", "pool"), [("subword", "a@@ b@@ c d@@ e"), ("word", "le chat dort ici ."), ("random", " ".join(TOKENS))]
)
def test_a_rate_holds_on_average_and_takes_only_its_kind(damaged, kind, pool):
    lines = damaged([TOKENS] * 2000)
    gone = Counter(t for line in range(2000) for t in set(TOKENS) - set(lines.tokens(Removal(kind, 0.25), line)))
    assert gone.total() / 20_000 == pytest.approx(0.25, abs=0.005)
    assert set(gone) == set(pool.split())
    assert max(gone.values()) < 1.2 * min(gone.values())
    assert len(lines.tokens(Removal(kind, 1.0), 0)) == 10 - len(pool.split())


def test_paired_removals_take_the_same_number(damaged):
    lines = damaged([TOKENS, TOKENS * 3, ("le", "chat") * 10] * 30)
    subword, word = ([len(lines.tokens(Removal(kind, None), n)) for n in range(90)] for kind in ("subword", "word"))
    assert subword == word
    assert set(word) == {8, 9, 25, 26, 20}


def test_damage_depends_on_the_seed_and_the_line_alone(damaged):
    for damage in (Removal("random", 0.5), "no-fluency"):
        expected = damaged([TOKENS] * 3).tokens(damage, 2)
        assert damaged([("x",), (), TOKENS, ("y",)]).tokens(damage, 2) == expected
        assert damaged([TOKENS] * 3).tokens(damage, 1) != expected != damaged([TOKENS] * 3, seed=2).tokens(damage, 2)


def test_no_fluency_moves_whole_words(damaged, levt):
    words = levt.pipeline.target.words
    assert sorted(words(damaged([TOKENS]).tokens("no-fluency", 0))) == sorted(words(TOKENS))


def test_no_accuracy_is_a_permutation_that_leaves_no_line_its_own_text(damaged):
    rng = random.Random(0)
    for seed in range(200):
        references = [(rng.choice("abcd"),) for _ in range(rng.randint(1, 9))]
        donors = damaged(references, seed).donors
        if 2 * max(Counter(references).values()) > len(references):
            assert donors is None
        else:
            assert sorted(donors) == list(range(len(references)))
            assert all(references[donor] != own for donor, own in zip(donors, references, strict=True))


def test_rates_are_fractions_or_percentages():
    assert parse_rates("0.07,0.5", "") == parse_rates("7, 50", "") == parse_rates("7%,50%", "") == (0.07, 0.5)
    assert (parse_rates("1", ""), parse_rates("1%", ""), parse_rates("1,2", "")) == ((0.01,), (0.01,), (0.01, 0.02))
    assert parse_rates("0.5,1.0", "") == parse_rates("50,100", "") == (0.5, 1.0)
    assert str(Removal("word", 0.07)) == "word-7"
    for bad in ("", "0", "101", "nan", "0.5,20", "0.5,1", "0,15", "x"):
        with pytest.raises(InputError, match="--rate"):
            parse_rates(bad, "--rate")


@pytest.mark.parametrize("kind", ["subword", "word", "random"])
def test_init_takes_back_a_removal(cli, probe, few, tmp_path, kind):
    cli("perturb", kind, "--ref", few["fr"], "--rate", "0.2", "-o", "new/out").ok()
    built_in, custom = probe("pld-accuracy", "--rates", "20"), probe("pld-accuracy", "--init", "new/out")
    assert {metric: value for (_, _, metric), value in custom.items()} == {
        metric: value for (_, condition, metric), value in built_in.items() if condition == f"{kind}-20"
    }
    gaps = [
        gap for line in (tmp_path / "new/out.gaps.jsonl").read_text().splitlines() for gap in json.loads(line)["gaps"]
    ]
    assert gaps.count(0) / len(gaps) == custom["levt", "custom", "accuracy-always-zero"]


@pytest.mark.parametrize("kind", ["no-accuracy", "no-fluency"])
def test_init_takes_back_a_bad_start(cli, probe, few, kind):
    cli("perturb", kind, "--ref", few["fr"], "-o", "out").ok()
    expected = probe(kind)
    assert probe(kind, "--init", "out") == expected
    records = cli("translate", "-i", few["en"], "--init", "out", "--format", "jsonl").ok().splitlines()
    assert sum(json.loads(record)["rounds"] for record in records) / len(records) == expected["levt", "final", "rounds"]


def test_perturb_refuses_what_does_not_apply_and_never_overwrites(cli, few):
    cli("perturb", "no-fluency", "--ref", few["fr"], "--rate", "0.2", "-o", "out").refused("--rate")
    cli("perturb", "words", "--ref", few["fr"], "-o", "out").refused("words")
    cli("perturb", "word", "--ref", few["fr"], "-o", few["fr"], "--overwrite").refused("also an input")
    cli("perturb", "word", "--ref", few["fr"], "-o", few["en"]).refused("--overwrite")
