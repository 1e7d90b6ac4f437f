"""Finding a fairseq checkpoint's subword models, and using a separate one for each language."""

import io
import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
import sentencepiece
from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import learn_bpe

from levtprobe import load_model, open_dataset
from levtprobe.text.pipeline import Pipeline
from levtprobe.text.vocabulary import Vocabulary

LANGS = ("en", "fr")
BOTH_CODES = ("--bpe-codes", "en.subwords", "--bpe-codes", "fr.subwords")


def train_subword_model(library, lines):
    """Return a subword model's file content, and the library's own function from a line to its tokens."""
    if library == "sentencepiece":
        content = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines), model_writer=content, vocab_size=400, character_coverage=1, minloglevel=2
        )
        processor = sentencepiece.SentencePieceProcessor(model_proto=content.getvalue())
        return content.getvalue(), lambda line: processor.encode(line, out_type=str)
    codes = io.StringIO()
    learn_bpe(lines, codes, 400)
    segmenter = BPE(io.StringIO(codes.getvalue()))
    return codes.getvalue().encode(), lambda line: segmenter.segment(line).split()


@pytest.fixture
def separate_codes(sample, tiny, checkpoint, write, tmp_path):
    """Save run/model.pt, en.subwords, fr.subwords, text.en and text.fr. Return the expected tokens by language."""

    def save(library="subword-nmt", is_joint_dictionary=False):
        tokens = {}
        for lang in LANGS:
            lines = [" ".join([word for word in line.split() if word.isalpha()][:4]) for line in sample[lang]]
            content, segment = train_subword_model(library, lines)
            (tmp_path / f"{lang}.subwords").write_bytes(content)
            write(f"text.{lang}", lines)
            tokens[lang] = list(map(segment, lines))
        counts = [Counter(token for line in tokens[lang] for token in line) for lang in LANGS]
        vocabularies = list(map(Vocabulary.from_counts, [counts[0] + counts[1]] * 2 if is_joint_dictionary else counts))
        model = tiny(words=[len(vocabulary) - 4 for vocabulary in vocabularies])
        checkpoint(model=replace(model, pipeline=Pipeline.infer(*LANGS, *vocabularies, None)))
        return tokens

    return save


@pytest.mark.parametrize("is_joint_dictionary", [False, True])
@pytest.mark.parametrize("library", ["subword-nmt", "sentencepiece"])
def test_each_side_uses_its_own_codes_after_import_and_export(cli, separate_codes, library, is_joint_dictionary):
    expected = separate_codes(library, is_joint_dictionary)
    cli("import", "run/model.pt", *BOTH_CODES, "-o", "imported").ok()
    cli("export", "imported", "-o", "exported/model.pt").ok()
    models = [load_model("run/model.pt", bpe_codes=["en.subwords", "fr.subwords"])]
    models += [load_model("imported"), load_model("exported/model.pt")]
    for model in models:
        for side in (model.pipeline.source, model.pipeline.target):
            lines = Path(f"text.{side.lang}").read_text(encoding="utf-8").splitlines()
            assert list(map(side.tokenize, lines)) == expected[side.lang]
    assert len({model.fingerprint for model in models}) == 1


def test_separate_codes_give_perfect_outputs_a_length_ratio_of_one(cli, separate_codes, write):
    write("perfect", map(" ".join, separate_codes()["fr"]))
    write("s.toml", ['[[system]]\nlabel = "m"\nmodel = "run/model.pt"\nbpe_codes = ["en.subwords", "fr.subwords"]'])
    for model_options in (("-m", "run/model.pt", *BOTH_CODES), ("--systems", "s.toml")):
        data_options = "--src", "text.en", "--ref", "text.fr", "--hyp", "perfect"
        records = json.loads(cli("probe", "quality", *model_options, *data_options, "--format", "json").ok())
        values = {record["metric"]: record["value"] for record in records if record["system"] == "perfect"}
        assert values["length-ratio"] == 1


def test_prepare_reuses_separate_codes(cli, separate_codes):
    expected = separate_codes()
    options = "--valid-size", 0, "--test-size", 0, "--workers", 1, "-o", "data"
    cli("prepare", "--src", "text.en", "--ref", "text.fr", "-m", "run/model.pt", *BOTH_CODES, *options).ok()
    dataset = open_dataset("data")
    assert dataset.pipeline.target.vocabulary.decode(dataset.splits["train"].target[0].tolist()) == expected["fr"][0]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["en.subwords"], "give the option twice"),
        (["fr.subwords", "en.subwords"], "fr.subwords does not belong"),
        (["en.subwords", "fr.subwords", "fr.subwords"], "was given 3 files"),
        (["en.subwords", "absent"], "absent: no such file"),
        (["en.subwords", "pieces"], "one is a sentencepiece model"),
    ],
)
def test_wrong_codes_are_refused(cli, separate_codes, sample, names, message):
    separate_codes()
    Path("pieces").write_bytes(train_subword_model("sentencepiece", sample["fr"])[0])
    cli("inspect", "run/model.pt", *(part for name in names for part in ("--bpe-codes", name))).refused(message)


@pytest.mark.parametrize("template", ["codes.{}", "{}.code", "bpe.{}.codes"])
def test_codes_named_by_language_are_found(cli, separate_codes, template):
    expected = separate_codes()
    for lang in LANGS:
        Path(f"{lang}.subwords").rename(Path("run", template.format(lang)))
    first_line = Path("text.fr").read_text(encoding="utf-8").splitlines()[0]
    assert load_model("run/model.pt").pipeline.target.tokenize(first_line) == expected["fr"][0]


@pytest.mark.parametrize("name", ["ende.code", "en-fr.codes", "bpe_codes", "codes.32000", "wmt14.bpecodes"])
def test_codes_with_a_qualified_name_are_found(checkpoint, tiny, write, name):
    write(f"run/{name}", ["#version: 0.2", "e 1</w>"])
    write("run/code.py", ["print()"])
    assert load_model(checkpoint(model=tiny(words=(3, 4)))).pipeline.codes == b"#version: 0.2\ne 1</w>\n"


def test_ambiguous_codes_are_not_chosen(checkpoint, tiny, write):
    for name in ("small.code", "large.code"):
        write(f"run/{name}", ["#version: 0.2", "e 1</w>"])
    assert load_model(checkpoint(model=tiny(words=(3, 4)))).pipeline.codes is None
