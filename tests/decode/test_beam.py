import random
from dataclasses import replace

import numpy as np
import pytest
import torch

from levtprobe.checkpoint.load import load_model
from levtprobe.decode import beam as beam_module
from levtprobe.decode.beam import beam_search, length_limit
from levtprobe.errors import InputError
from levtprobe.model.config import ModelConfig, StackConfig
from levtprobe.model.model import Model
from levtprobe.model.network import Network
from levtprobe.model.packing import Packed
from levtprobe.model.runtime import Runtime
from levtprobe.text.ids import BOS, EOS, PAD, UNK

CPU = Runtime("cpu")


def teacher(words=70, ending=3.0, positions=24, prenorm=False, favourite=None):
    """A random teacher. `ending` is added to the logit of </s>, through the last norm's bias."""
    stack = StackConfig(16, 32, 2, 2, prenorm=prenorm, final_norm=True, max_positions=positions)
    config = ModelConfig(words, words, "transformer", replace(stack, dim=24), stack, tied="none")
    generator = torch.Generator().manual_seed(words)
    weights = {
        name: torch.ones_like(tensor)
        if name.endswith("norm.weight")
        else torch.randn(tensor.shape, generator=generator) * (0.3 if tensor.ndim == 2 else 0.05)
        for name, tensor in Network(config).weights().items()
    }
    weights["decoder_norm.weight"][0], weights["decoder_norm.bias"][0] = 0, 1
    weights["token_head.weight"][EOS, 0] = ending
    if favourite is not None:
        weights["token_head.weight"][favourite, 0] = 10
    return Model(config, weights, pipeline=None)


def sentences(count, words=70, longest=20):
    rng = random.Random(count)
    return [tuple(rng.choices(range(UNK, words), k=rng.randint(1, longest))) for _ in range(count)]


def plain_search(model, source, beam):
    """The textbook search: no cache, no batch, every candidate scored and sorted."""
    network, limit = model.network(CPU), length_limit(model.config, source)
    encoder_output, live, ended = network.encode([source]), [(0.0, ())], []
    for length in range(limit + 1):
        packed = Packed.of([tokens for _, tokens in live], EOS, None)
        features = network.decode("token", packed, encoder_output, np.zeros(len(live), np.int64))
        scores = network.token_head(features).log_softmax(1)[length :: length + 1].tolist()
        allowed = [EOS] if length == limit else range(EOS if length else UNK, model.config.target_vocabulary)
        candidates = sorted(
            (
                (total + row[word], tokens, word)
                for (total, tokens), row in zip(live, scores, strict=False)
                for word in allowed
            ),
            reverse=True,
        )[: 2 * beam]
        ended += [(total / (length + 1), tokens) for total, tokens, word in candidates[:beam] if word == EOS]
        live = [(total, (*tokens, word)) for total, tokens, word in candidates if word != EOS][:beam]
        if len(ended) >= beam:
            break
    return max(ended[:beam])[1]


@pytest.mark.parametrize(
    ("beam", "words", "ending", "prenorm"),
    [(1, 70, 2, False), (4, 70, 2, False), (4, 320, 3, True), (5, 128, 2, True), (12, 6, 0, False), (70, 20, 3, False)],
)
def test_equals_the_plain_search(beam, words, ending, prenorm):
    model, sources = teacher(words, ending, prenorm=prenorm), sentences(14, words)
    expected = [plain_search(model, source, beam) for source in sources]
    assert len(set(map(len, expected))) > 1
    assert beam_search(model, sources, CPU, beam) == expected


def test_batch_size_order_and_repeats_change_nothing():
    model, sources = teacher(ending=2), sentences(30)
    expected = [beam_search(model, [source], CPU)[0] for source in sources]
    order = random.Random(0).choices(range(30), k=60)
    for batch_tokens in (1, 56, 240, None):
        outputs = beam_search(model, [sources[i] for i in order], Runtime("cpu", batch_tokens=batch_tokens))
        assert outputs == [expected[i] for i in order]


def test_endless_outputs_are_cut_counted_and_searched_in_bounded_memory(monkeypatch, caplog):
    model, sources = teacher(ending=-30, positions=90), sentences(8, longest=6)
    expected = [plain_search(model, source, 4) for source in sources[:2]]
    sizes, step = [], beam_module.BeamCache.step

    def watched(cache, *arguments):
        sizes.append(len(cache.tables[0]))
        return step(cache, *arguments)

    monkeypatch.setattr(beam_module.BeamCache, "step", watched)
    monkeypatch.setattr(beam_module.log, "handlers", [caplog.handler])
    outputs = beam_search(model, sources, Runtime("cpu", batch_tokens=64))
    assert max(sizes) <= 16 * 64 < 8 * 4 * 89
    assert "8 of 8" in caplog.text
    assert outputs[:2] == expected
    assert outputs == beam_search(model, sources, CPU)
    assert {len(output) for output in outputs} == {89}


def test_the_limit_is_fairseqs_until_the_source_is_long():
    model = teacher(ending=-30, positions=260)
    outputs = beam_search(model, [(5,) * 9, (5,) * 110, (5,) * 259], CPU, 1)
    assert list(map(len, outputs)) == [200, 230, 259]


@pytest.mark.parametrize("marker", [BOS, PAD, EOS])
def test_a_favourite_marker_is_never_a_word(marker):
    model, sources = teacher(favourite=marker), sentences(5)
    outputs = beam_search(model, sources, CPU)
    assert outputs == [plain_search(model, source, 4) for source in sources]
    assert all(output and min(output) >= UNK for output in outputs)


def test_blank_sources_keep_their_places():
    model = teacher()
    assert beam_search(model, [], CPU) == []
    assert beam_search(model, [(), (7, 8), ()], CPU) == [(), plain_search(model, (7, 8), 4), ()]


def test_bf16_mostly_agrees():
    model, sources = teacher(ending=4), sentences(30)
    outputs = beam_search(model, sources, Runtime("cpu", "bf16")), beam_search(model, sources, CPU)
    assert sum(a == b for a, b in zip(*outputs, strict=True)) >= 20


def test_refusals():
    model = teacher()
    with pytest.raises(InputError, match="Sentence 2 has 24 tokens"):
        beam_search(model, [(5,), (5,) * 24], CPU)
    with pytest.raises(InputError, match="--beam"):
        beam_search(model, [(5,)], CPU, 0)
    with pytest.raises(InputError, match="LevT"):
        beam_search(replace(model, config=replace(model.config, arch="levt")), [(5,)], CPU)
    with pytest.raises(InputError, match="not finite"):
        beam_search(teacher(ending=float("nan")), [(5,)], CPU)


def test_equals_fairseq_on_real_text(shared):
    model = load_model(shared / "reference" / "teacher.pt")
    lines = (shared / "corpus" / "test.bpe.en").read_text("utf-8").splitlines()[::20]
    expected = (shared / "reference" / "expected" / "teacher.beam-4.txt").read_text("utf-8").splitlines()[::20]
    source, target = model.pipeline.source, model.pipeline.target
    outputs = beam_search(model, [source.vocabulary.encode(line.split()) for line in lines], CPU)
    assert [" ".join(target.words([target.vocabulary.symbols[i] for i in ids])) for ids in outputs] == expected
