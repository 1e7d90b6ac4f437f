"""Runs under fairseq's Python, and imports nothing from levtprobe.

As a script it answers one JSON request a line, each naming a method of `Session`. As a module (put this folder on
`sys.path`) it offers `load`, `make_generator` and `generate`. Sentences are lists of ids without markers.
"""

from __future__ import annotations

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import torch

BOS, PAD, EOS, UNK = range(4)
HEADS = {"delete": "forward_word_del", "placeholder": "forward_mask_ins", "token": "forward_word_ins"}
_BATCH_SENTENCES, _BATCH_TOKENS = 32, 8192

if TYPE_CHECKING:  # fairseq's Python is often older than levtprobe's.
    Ids = list[int]


def load(paths: list[str], data: str, source_lang: str, target_lang: str) -> tuple[list[Any], Any]:
    """The models, made ready as fairseq-generate does, and their task. `data` holds the dictionaries."""
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
    from fairseq import checkpoint_utils

    overrides = {"data": data, "source_lang": source_lang, "target_lang": target_lang}
    models, _, task = checkpoint_utils.load_model_ensemble_and_task(paths, arg_overrides=overrides)
    for model in models:
        model.make_generation_fast_(need_attn=False)
    if len(models) > 1 and is_iterative(models[0]):
        models[0].enable_ensemble(models)
    return models, task


def is_levt(model: Any) -> bool:
    return hasattr(model.decoder, "embed_word_del")


def is_iterative(model: Any) -> bool:
    """Whether it decodes in rounds, as all but the teacher do."""
    return hasattr(model, "initialize_output_tokens")


def make_generator(
    models: list[Any],
    task: Any,
    eos_penalty: float = 0.0,
    max_rounds: int = 10,
    beam: int = 4,
    length_beam: int = 1,
    forced: bool = False,
) -> Any:
    options = Namespace(iter_decode_eos_penalty=eos_penalty, iter_decode_max_iter=max_rounds - 1, beam=beam)
    options.iter_decode_with_beam, options.iter_decode_force_max_iter = length_beam, forced
    return task.build_generator(models, options)


def _padded(rows: list[Ids], model: Any, left: bool = False) -> torch.Tensor:
    from fairseq.data.data_utils import collate_tokens

    batch: torch.Tensor = collate_tokens([torch.tensor(row) for row in rows], PAD, left_pad=left)
    return batch.to(next(model.parameters()).device)


def _net_input(sources: list[Ids], model: Any) -> dict[str, torch.Tensor]:
    start = [BOS] if is_iterative(model) else []
    left = not getattr(model.decoder, "src_embedding_copy", False)  # fairseq would copy the padding on the left.
    tokens = _padded([[*start, *source, EOS] for source in sources], model, left)
    return {"src_tokens": tokens, "src_lengths": tokens.ne(PAD).sum(1)}


@contextmanager
def _replaced(owner: Any, methods: dict[str, Any]) -> Iterator[None]:
    vars(owner).update(methods)
    try:
        yield
    finally:
        for name in methods:
            del vars(owner)[name]


def generate(generator: Any, models: list[Any], sources: list[Ids], starts: list[Ids] | None = None) -> list[Any]:
    """fairseq's best hypothesis for each source of one batch. `starts` are initial targets."""
    model, methods = models[0], {}
    if starts and any(starts):
        tokens, usual = _padded([[BOS, *start, EOS] for start in starts], model), model.initialize_output_tokens

        def initialize(*arguments: Any) -> Any:
            empty = usual(*arguments)
            return empty._replace(output_tokens=tokens, output_scores=empty.output_scores.new_zeros(tokens.shape))

        methods["initialize_output_tokens"] = initialize
    with _replaced(model, methods), torch.no_grad():
        return [ranked[0] for ranked in generator.generate(models, {"net_input": _net_input(sources, model)})]


def _trimmed(row: Ids) -> Ids:
    while row and row[-1] == PAD:
        row.pop()
    return row


class _Recorder:
    """Labels fairseq's history, which has an entry for each head that ran for any sentence of the batch."""

    def __init__(self, model: Any, sentences: int) -> None:
        self.model, self.play = model, model.forward_decoder
        self.steps: list[list[Ids]] = [[] for _ in range(sentences)]  # Three for each round, with markers.
        self.active = list(range(sentences))
        self.ran: list[str] = []

    def head(self, stage: str) -> Any:
        usual = getattr(self.model.decoder, HEADS[stage])

        def run(**arguments: Any) -> Any:
            _check_size(arguments["prev_output_tokens"], self.model)
            self.ran.append(stage)
            return usual(**arguments)

        return run

    def round(self, before: Any, *arguments: Any, **options: Any) -> Any:
        history: list[torch.Tensor] = []
        self.ran, finished = [], False
        first = rows = [_trimmed(row) for row in before.output_tokens.tolist()]
        try:
            after = self.play(before._replace(history=history), *arguments, **options)
            finished = True
        finally:
            results = dict(zip(self.ran, history))  # noqa: B905
            for stage in HEADS:
                if stage in results:
                    rows = [_trimmed(row) for row in results.pop(stage).tolist()]
                elif not finished and not results:
                    break
                for place, sentence in enumerate(self.active):
                    self.steps[sentence].append(rows[place])
        last = [_trimmed(row) for row in after.output_tokens.tolist()]
        self.active = [sentence for place, sentence in enumerate(self.active) if last[place] != first[place]]
        return after._replace(history=None)


class _PassRecorder:
    """Records what each pass of a CMLM, a NAT or an Insertion Transformer read, and what it wrote."""

    def __init__(self, model: Any, sentences: int, generator: Any) -> None:
        self.model, self.play = model, model.forward_decoder
        self.beam, self.stops_early, rows = generator.beam_size, generator.adaptive, sentences * generator.beam_size
        self.passes: list[list[tuple[Ids, Ids]]] = [[] for _ in range(rows)]
        self.active = list(range(rows))

    def round(self, before: Any, *arguments: Any, **options: Any) -> Any:
        _check_size(before.output_tokens[:: self.beam], self.model)
        history: list[torch.Tensor] = []
        read = before.output_tokens.tolist()
        after = self.play(before._replace(history=history), *arguments, **options)
        written, result = history[0].tolist(), after.output_tokens.tolist()
        for place, row in enumerate(self.active):
            self.passes[row].append((_trimmed(read[place]), _trimmed(written[place])))
        if self.stops_early:
            self.active = [row for place, row in enumerate(self.active) if _trimmed(result[place]) != read[place]]
        return after._replace(history=None)


def _check_size(tokens: torch.Tensor, model: Any) -> None:
    """fairseq has no bound of its own, and would ask for tens of gigabytes."""
    if tokens.shape[1] > model.decoder.max_positions() or (len(tokens) > 1 and tokens.numel() > _BATCH_TOKENS):
        raise OverflowError("the hypothesis outgrew the model's positions")


def _in_batches(run: Any, waiting: list[list[int]]) -> list[Any]:
    """The answers that `run` collects, in the sentences' order. A batch that fails is run again line by line."""
    results: dict[int, Any] = {}
    while waiting:
        batch = waiting.pop()
        answers: list[dict[str, Any]] = []
        try:
            run(batch, answers)
        except (OverflowError, RuntimeError, IndexError, AssertionError) as error:
            if len(batch) > 1:
                waiting += [[index] for index in batch]
                continue
            answers[0]["error"] = str(error)
        results.update(zip(batch, answers))  # noqa: B905
    return [results[index] for index in sorted(results)]


def _batches(sources: list[Ids]) -> Iterator[list[int]]:
    order = sorted(range(len(sources)), key=lambda index: len(sources[index]))
    return (order[start : start + _BATCH_SENTENCES] for start in range(0, len(order), _BATCH_SENTENCES))


class Session:
    def load(self, paths: list[str], data: str, source_lang: str, target_lang: str) -> dict[str, Any]:
        import fairseq

        self.models, self.task = load(paths, data, source_lang, target_lang)
        symbols = [self.task.source_dictionary.symbols, self.task.target_dictionary.symbols]
        return {"version": fairseq.__version__, "symbols": symbols}

    def refine(self, sources: list[Ids], starts: list[Ids], eos_penalty: float, max_rounds: int) -> list[Any]:
        """A LevT's answer for each source: `steps`, `output` and `rounds`, or the steps up to an `error`."""
        generator, model = make_generator(self.models, self.task, eos_penalty, max_rounds), self.models[0]

        def run(batch: list[int], answers: list[dict[str, Any]]) -> None:
            recorder = _Recorder(model, len(batch))
            heads = {method: recorder.head(stage) for stage, method in HEADS.items()}
            answers += [{"steps": steps} for steps in recorder.steps]
            with _replaced(model, {"forward_decoder": recorder.round}), _replaced(model.decoder, heads):
                best = generate(generator, self.models, [sources[i] for i in batch], [starts[i] for i in batch])
            for place, one in enumerate(best):
                answers[place].update(output=one["tokens"][1:-1], rounds=one["steps"] + 1)

        return _in_batches(run, list(_batches(sources)))

    def iterate(self, sources: list[Ids], starts: list[Ids], **options: Any) -> list[Any]:
        """Another decoder's answer for each source: `passes` for each length of the beam, and `output` or `error`."""
        generator, model = make_generator(self.models, self.task, **options), self.models[0]

        def run(batch: list[int], answers: list[dict[str, Any]]) -> None:
            size = generator.beam_size
            recorder = _PassRecorder(model, len(batch), generator)
            answers += [{"passes": recorder.passes[place * size :][:size]} for place in range(len(batch))]
            with _replaced(model, {"forward_decoder": recorder.round}):
                best = generate(generator, self.models, [sources[i] for i in batch], [starts[i] for i in batch])
            for place, one in enumerate(best):
                answers[place]["output"] = one["tokens"]

        # A line without a start needs the length head, so it cannot share a batch with one that has a start.
        batches = [[i for i in batch if bool(starts[i]) == kind] for batch in _batches(sources) for kind in (0, 1)]
        return _in_batches(run, [batch for batch in batches if batch])

    def search(self, sources: list[Ids], beam: int) -> list[Ids]:
        generator, results = make_generator(self.models, self.task, beam=beam), {}
        for batch in _batches(sources):
            for place, best in enumerate(generate(generator, self.models, [sources[index] for index in batch])):
                results[batch[place]] = best["tokens"].tolist()[:-1]
        return [results[index] for index in range(len(sources))]

    def scores(self, stage: str, source: Ids, tokens: Ids) -> torch.Tensor:
        """(choices, classes) log-probabilities: for each token, each gap, or each token and then a teacher's `</s>`."""
        model = self.models[0]
        inputs = _net_input([source], model)
        if not is_iterative(model):
            return model(**inputs, prev_output_tokens=_padded([[EOS, *tokens]], model))[0][0].log_softmax(1)
        encoded = model.forward_encoder(list(inputs.values()))
        given = {"normalize": True, "encoder_out": encoded, "prev_output_tokens": _padded([[BOS, *tokens, EOS]], model)}
        if stage == "length":
            return model.decoder.forward_length(normalize=True, encoder_out=encoded)
        if stage == "insert":
            return model.decoder.forward_word_ins(**given)[0]
        if not is_levt(model):  # Only a first pass, on nothing but masks, can copy the source.
            return model.decoder(**given, step=int(set(tokens) != {UNK}))[0][1:-1]
        rows = getattr(model.decoder, HEADS[stage])(**given)[0][0]
        return rows if stage == "placeholder" else rows[1:-1]

    def margin(self, stage: str, source: Ids, tokens: Ids, choices: list[Any], eos_penalty: float) -> float:
        """By how much fairseq's best choice beats another, at most. Each is (row, lowest class, highest class)."""
        scores = self.scores(stage, source, tokens)
        if stage in ("placeholder", "insert"):
            scores[:, 0 if stage == "placeholder" else PAD] -= eos_penalty
        return max(float(scores[row].max() - scores[row, low : high + 1].max()) for row, low, high in choices)

    def mean_score(self, source: Ids, tokens: Ids) -> float:
        """What a teacher's beam search ranks by."""
        return float(self.scores("token", source, tokens).gather(1, torch.tensor([*tokens, EOS])[:, None]).mean())


def serve() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # fairseq prints.
    torch.set_grad_enabled(False)
    session = Session()
    for line in sys.stdin:
        method, arguments = json.loads(line)
        answer = getattr(session, method)(**arguments)
        print(json.dumps(answer, default=torch.Tensor.tolist), file=answers, flush=True)


if __name__ == "__main__":
    serve()
