"""Tokenised BLEU of a file of outputs against references that are tokens. It must equal fairseq's figure."""

import json
import re
import subprocess

import pytest
import sacrebleu

from levtprobe.text.vocabulary import Vocabulary
from levtprobe.train.databin import writing

SOURCES = ["Open it ."] * 5
# Moses would join or split `etc .`, `3 . 5`, `l&apos; @-@`, `u.s.` and `<unk>` differently on a second pass.
REFERENCES = [
    "ouv@@ rez le <unk> , puis fermez la fenêtre .",
    "la version 3 . 5 est <unk> depuis hier , etc .",
    "c&apos; est peut @-@ être le u.s. navy , je crois .",
    "il a dit &quot; non &quot; , et il est par@@ ti .",
    "le rapport est prêt , mais il est <unk> .",
]
OUTPUTS = [
    "ouvrez le <unk> , puis fermez la fenêtre .",
    "la version 3.5 est <unk> depuis hier , etc.",
    "c&apos; est peut-être le u.s . navy , je crois .",
    "il a dit &quot; non &quot; , et il est parti .",
    "le rapport est prêt , mais il est <unk> .",
]
# fairseq-generate prints an unknown reference word as <<unk>>, so that it matches nothing.
ESCAPED_REFERENCES = [line.replace("@@ ", "").replace("<unk>", "<<unk>>") for line in REFERENCES]
EXPECTED_BLEU = sacrebleu.corpus_bleu(OUTPUTS, [ESCAPED_REFERENCES], tokenize="none", force=True).score


@pytest.fixture
def get_scores(cli, write):
    """Score OUTPUTS as a log with H- lines, and with detokenised D- lines. Return the log's values by metric."""
    entries = (f"H-{n}\t-0.5\t{line}\nD-{n}\t-0.5\t{line.replace(' ,', ',')}" for n, line in enumerate(OUTPUTS))
    write("generate.log", entries)

    def get(*arguments):
        options = "--hyp", "generate.log", "--metrics", "bleu-tokenized", "--format", "json"
        records = json.loads(cli("probe", "quality", *arguments, *options).ok())
        return {record["metric"]: record["value"] for record in records if record["system"] == "generate.log"}

    return get


def test_unknown_words_in_a_data_bin_match_nothing(get_scores, write, tmp_path):
    for lang, lines in (("en", SOURCES), ("fr", REFERENCES)):
        vocabulary = Vocabulary.from_counts(dict.fromkeys(" ".join(lines).split(), 1))
        write(f"bin/dict.{lang}.txt", vocabulary.dumps().splitlines())
        with writing(tmp_path / f"bin/test.en-fr.{lang}", len(vocabulary)) as writer:
            for line in lines:
                writer.append(vocabulary.encode(line.split()))
    scores = get_scores("--data", "bin")
    assert scores["bleu-tokenized"] == pytest.approx(EXPECTED_BLEU)
    assert scores["length-ratio"] == len(" ".join(OUTPUTS).split()) / len(" ".join(ESCAPED_REFERENCES).split())


@pytest.mark.parametrize("references", [REFERENCES, ESCAPED_REFERENCES])
@pytest.mark.parametrize("model_options", [("--langs", "en-fr"), ("-m", "levt", "--force")])
def test_encoded_words_are_scored_unchanged(get_scores, write, references, model_options):
    scores = get_scores("--src", write("s", SOURCES), "--ref", write("r", references), "--encoded", *model_options)
    assert scores["bleu-tokenized"] == pytest.approx(EXPECTED_BLEU)


@pytest.mark.slow
def test_expected_bleu_is_fairseq_scores(fairseq_python, write):
    files = "--sys", write("sys", OUTPUTS), "--ref", write("ref", (line.replace("@@ ", "") for line in REFERENCES))
    command = [fairseq_python, "-m", "fairseq_cli.score", *files]
    printed = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    assert float(re.search(r"BLEU4 = ([\d.]+)", printed)[1]) == pytest.approx(EXPECTED_BLEU, abs=0.006)
