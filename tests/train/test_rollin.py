from collections import Counter

import numpy as np
import pytest

from levtprobe.train.data import Split
from levtprobe.train.databin import Sentences
from levtprobe.train.rollin import roll_in


def sentences(packed):
    return [tuple(part.tolist()) for part in np.split(packed.tokens, packed.spans.starts[1:])]


def test_thinning_keeps_a_uniform_count_of_uniformly_chosen_tokens(micro_recipe):
    copies = Sentences.of([[4, 5, 6]] * 9000)
    starts = sentences(roll_in(Split(copies, copies), np.arange(9000), micro_recipe(), 1).starts)
    assert all(start[0] == 0 and start[-1] == 2 for start in starts)
    expected = {(): 3000} | dict.fromkeys([(4,), (5,), (6,), (4, 5), (4, 6), (5, 6)], 1000)
    assert dict(Counter(start[1:-1] for start in starts)) == pytest.approx(expected, rel=0.1)


def test_a_roll_in_depends_on_the_update_and_not_on_the_batch(toy, micro_recipe):
    split, recipe = toy.splits["train"], micro_recipe(with_memory=True)
    whole, some = roll_in(split, np.arange(50), recipe, 7), roll_in(split, np.array([31, 2]), recipe, 7)
    assert sentences(some.starts) == [sentences(whole.starts)[pair] for pair in (31, 2)]
    assert some.draws[0] == whole.draws[whole.targets.spans.starts[31]]
    assert sentences(roll_in(split, np.arange(50), recipe, 8).starts) != sentences(whole.starts)


def test_half_of_the_pairs_with_a_match_start_from_it(toy, micro_recipe):
    split = toy.splits["train"]
    for with_memory, share in ((True, 0.5), (False, 0)):
        starts = sentences(roll_in(split, np.arange(1500), micro_recipe(with_memory=with_memory), 1).starts)
        used = [start[1:-1] == tuple(match) for start, match in zip(starts, split.matches, strict=True) if len(match)]
        assert np.mean(used) == pytest.approx(share, abs=0.04)
