import sys
import threading

import pytest
import torch

from levtprobe import Runtime, Translator
from levtprobe.model.threads import map_in_threads

CPU = torch.device("cpu")


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def test_lanes_run_together_in_order_and_leave_the_settings_as_they_were(threads):
    threads(2)
    interval, both = sys.getswitchinterval(), threading.Barrier(2, timeout=60)

    def work(batch):
        both.wait()
        return batch, torch.get_num_threads()

    assert list(map_in_threads(work, range(12), CPU)) == [(batch, 1) for batch in range(12)]
    assert (torch.get_num_threads(), sys.getswitchinterval()) == (2, interval)


def test_an_error_in_a_lane_reaches_the_reader(threads):
    threads(2)
    with pytest.raises(ZeroDivisionError):
        list(map_in_threads(lambda batch: 1 / batch, [1, 0, 2], CPU))


def test_the_number_of_cores_changes_no_trace(levt, sample, threads):
    def stories(count):
        threads(count)
        translations = Translator(levt, runtime=Runtime("cpu", batch_tokens=64)).translate(sample["en"][::5])
        return [translation.as_json() for translation in translations]

    assert stories(1) == stories(3)
