"""`python tests/verify/record_answers.py FAIRSEQ_PYTHON` records real fairseq's answers on the bundled sample."""

import json
import sys
import tempfile
from pathlib import Path

from levtprobe import bundled
from levtprobe.checkpoint.fairseq_export import export_model
from levtprobe.checkpoint.load import load_model
from levtprobe.files.hashing import digest
from levtprobe.files.reading import read_lines
from levtprobe.files.writing import write_lines
from levtprobe.verify.process import start_fairseq

ANSWERS = Path(__file__).with_name("answers")
RUNS = {"levt": False, "levt-kd": False, "levt-tm": True}  # Whether the model starts from the matches.


def sample_ids(model, from_matches):
    def read(side, path):
        return [side.vocabulary.encode(side.tokenize(line)) for line in read_lines(path)]

    sources = read(model.pipeline.source, bundled.SAMPLE_SOURCE)
    return sources, read(model.pipeline.target, bundled.SAMPLE_MATCHES) if from_matches else [()] * len(sources)


def record(python):
    with start_fairseq(python) as fairseq, tempfile.TemporaryDirectory() as scratch:
        for name, from_matches in RUNS.items():
            model, path = load_model(name), Path(scratch, f"{name}.pt")
            export_model(model, path)
            version = fairseq.load([path], [Path(scratch, "dict.en.txt"), Path(scratch, "dict.fr.txt")])["version"]
            sources, starts = sample_ids(model, from_matches)
            answers = fairseq.call("refine", sources=sources, starts=starts, eos_penalty=0, max_rounds=10)
            decode = model.pipeline.target.vocabulary.decode
            rows = [{"fairseq": version, "input": digest([sources, starts])}]
            rows += [{"output": " ".join(decode(answer["output"])), "rounds": answer["rounds"]} for answer in answers]
            write_lines(ANSWERS / f"{name}.jsonl", (json.dumps(row, ensure_ascii=False) for row in rows))


if __name__ == "__main__":
    record(Path(sys.argv[1]))
