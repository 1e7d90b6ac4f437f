import logging
import random

import numpy as np
import pytest

from levtprobe.errors import InputError
from levtprobe.train.batching import Schedule, divide, fitting, sizes
from levtprobe.train.data import Split
from levtprobe.train.databin import Sentences


def split_of(sources, targets):
    return Split(*(Sentences.of([4] * length for length in side) for side in (sources, targets)))


def test_each_epoch_holds_each_pair_once_in_updates_of_the_right_size(toy):
    split, pairs = toy.splits["train"], np.arange(1500)
    schedule = Schedule(split, pairs, 200, seed=1)
    count = schedule.epoch_updates
    epochs = [[schedule[epoch * count + n] for n in range(1, count + 1)] for epoch in range(2)]
    for epoch in epochs:
        assert sorted(np.concatenate(epoch)) == list(pairs)
        assert all(185 <= sizes(split, update).sum() <= 208 for update in epoch)
    assert list(epochs[0][0]) != list(epochs[1][0])
    assert list(Schedule(split, pairs, 200, seed=1)[count + 3]) == list(epochs[1][2])
    assert list(Schedule(split, pairs, 200, seed=2)[1]) != list(epochs[0][0])


def test_no_batch_is_empty_while_there_are_pairs_enough():
    rng = random.Random(0)
    for _ in range(300):
        lengths = rng.choices([0, 1, 2, 200], k=rng.randint(1, 9))
        count = rng.randint(1, 9)
        parts = divide(split_of(lengths, lengths[::-1]), np.arange(len(lengths)), count)
        assert len(parts) == count
        assert sum(len(part) > 0 for part in parts) == min(count, len(lengths))
        assert sorted(np.concatenate(parts)) == list(range(len(lengths)))


def test_long_pairs_are_counted(micro_recipe, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("levtprobe"), "propagate", True)
    config = micro_recipe().model
    assert list(fitting(split_of([22, 23, 1, 1], [22, 1, 23, 0]), config, "training")) == [0, 3]
    assert "2 of 4 training pairs" in caplog.text
    with pytest.raises(InputError, match="max_positions"):
        fitting(split_of([23], [1]), config, "training")
