"""Runs under fairseq's Python: times the decodes that `Rig.decodes` asks for on standard input."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from time import perf_counter

sys.path.append(str(Path(__file__).parent.parent / "levtprobe" / "verify"))
import fairseq_side


def main() -> None:
    request = json.load(sys.stdin)
    with redirect_stdout(sys.stderr):
        models, task = fairseq_side.load([request["model"]], str(Path(request["model"]).parent), "en", "fr")
    models[0].to(request["device"])
    sources = request["sources"]

    def decode(starts: "list | None", rounds: int, batch_tokens: int, lines: int = len(sources)) -> float:
        generator, batches = fairseq_side.make_generator(models, task, max_rounds=rounds), [[]]
        for index in sorted(range(lines), key=lambda index: len(sources[index])):
            if batches[-1] and (len(batches[-1]) + 1) * (len(sources[index]) + 2) > batch_tokens:
                batches.append([])
            batches[-1].append(index)
        began = perf_counter()
        for batch in batches:
            fairseq_side.generate(generator, models, [sources[i] for i in batch], starts and [starts[i] for i in batch])
        return perf_counter() - began

    best, *others = request["batch_tokens"]
    decode(None, 10, best, lines=20)
    if others:
        best = min(best, *others, key=lambda size: decode(None, 10, size))
    print(json.dumps([decode(starts, rounds, best) for starts, rounds in request["jobs"]]))


if __name__ == "__main__":
    main()
