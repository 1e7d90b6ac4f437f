"""Text is prepared with the plain libraries, as fairseq's users do. levtprobe must then give the same tokens."""

import io
import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
import sentencepiece
from sacremoses import MosesPunctNormalizer, MosesTokenizer, MosesTruecaser
from subword_nmt.apply_bpe import BPE

from levtprobe import load_model
from levtprobe.checkpoint.folder import save_model
from levtprobe.text.config import TextConfig
from levtprobe.text.pipeline import Pipeline
from levtprobe.text.vocabulary import Vocabulary
from levtprobe.train.preparation.bpe_learning import learn_codes

ROMANIAN = ["Şedinţa începe mâine.", "Țara așteaptă o decizie."]


def moses(lines, lang="en", **options):
    tokenizer = MosesTokenizer(lang)
    return [tokenizer.tokenize(line, return_str=True, **options) for line in lines]


def counts_of(lines):
    return Counter(" ".join(lines).split())


@pytest.fixture
def bpe(tmp_path):
    """Learn and apply BPE to tokenised lines. Return the pipeline inferred from the result, and the result."""

    def call(lines, lang="en", threshold=0):
        (tmp_path / "codes").write_bytes(codes := learn_codes(counts_of(lines), 800))
        segmented = list(map(BPE(io.StringIO(codes.decode())).segment, lines))
        if threshold:
            frequent = {piece for piece, count in counts_of(segmented).items() if count >= threshold}
            segmented = list(map(BPE(io.StringIO(codes.decode()), vocab=frequent).segment, lines))
        vocabulary = Vocabulary.from_counts(counts_of(segmented))
        return Pipeline.infer(lang, "tgt", vocabulary, vocabulary, tmp_path / "codes"), segmented

    return call


def tokenized(side, lines):
    return [" ".join(side.tokenize(line)) for line in lines]


@pytest.mark.parametrize("threshold", [0, 6])
@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("options", [{}, {"escape": False}, {"aggressive_dash_splits": True}])
def test_moses_options_case_and_a_vocabulary_threshold_are_inferred(bpe, sample, options, lower, threshold):
    lines = [*sample["fr"], *["Est-ce peut-être vrai ?"] * 6]
    words = moses(lines, "fr", **options)
    pipeline, expected = bpe([line.lower() for line in words] if lower else words, "fra", threshold)
    assert tokenized(pipeline.source, lines) == expected
    assert (pipeline.config.split_unknown_pieces, pipeline.config.truecase) == (threshold > 0, False)


def test_a_cut_off_in_the_dictionary_is_no_vocabulary_threshold(levt):
    side = levt.pipeline.target
    assert Pipeline.infer("en", "fr", side.vocabulary, side.vocabulary, None).config == levt.pipeline.config


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
@pytest.mark.parametrize("options", [None, {"escape": False}, {"escape": True}])
def test_moses_before_sentencepiece_is_inferred(sample, tmp_path, options, model_type):
    lines, model = sample["fr"] if options is None else moses(sample["fr"], "fr", **options), io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=model, vocab_size=700, model_type=model_type, minloglevel=2
    )
    (tmp_path / "spm.model").write_bytes(model.getvalue())
    library = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    expected = [" ".join(library.encode(line, out_type=str)) for line in lines]
    in_the_models_order = Vocabulary(("<s>", "<pad>", "</s>", "<unk>", *library.id_to_piece(list(range(3, 700)))))
    for vocabulary in (Vocabulary.from_counts(counts_of(expected)), in_the_models_order):
        side = Pipeline.infer("en", "fr", vocabulary, vocabulary, tmp_path / "spm.model").target
        assert tokenized(side, sample["fr"]) == expected


@pytest.mark.parametrize(
    ("spelling", "expected"),
    [
        ("no-diacritics", ["Sedinta incepe maine .", "Tara asteapta o decizie ."]),
        ("comma-below", ["Ședința începe mâine .", "Țara așteaptă o decizie ."]),
        ("as-written", moses(ROMANIAN, "ro")),
    ],
)
def test_the_romanian_spelling_is_inferred(bpe, sample, spelling, expected):
    pipeline, _ = bpe(moses(sample["en"]) + expected * 5, "ron")
    assert pipeline.config.romanian == spelling
    assert [" ".join(pipeline.source.split_words(line)) for line in ROMANIAN] == expected
    assert pipeline.target.split_words("mâine") == ["mâine"]


def test_a_dictionary_with_only_curly_apostrophes_keeps_them(bpe, sample):
    lines = [line.replace("'", "’") for line in sample["fr"]]
    pipeline, expected = bpe(moses(lines, "fr"), "fr")
    assert tokenized(pipeline.source, lines) == expected


@pytest.fixture
def truecased(sample, tmp_path):
    """The sample's sources after Moses and truecasing. The truecasing model is the file `truecase-model`."""
    words, truecaser = moses(sample["en"]), MosesTruecaser()
    truecaser.train([line.split() for line in words], save_to=str(tmp_path / "truecase-model"))
    return [truecaser.truecase(line, return_str=True, use_known=True) for line in words]


def test_truecasing_is_inferred_and_undone(bpe, sample):
    pipeline, _ = bpe([line[0].lower() + line[1:] for line in moses(sample["en"])])
    assert pipeline.config.truecase is True
    assert pipeline.source.split_words("The Door is open. It is late.") == "the Door is open . it is late .".split()  # noqa: SIM905
    assert pipeline.source.round_trip("The door is open.") == "The door is open."


def test_import_records_what_the_dictionary_does_not_show(cli, write, sample, truecased, levt):
    pieces = write("vocab.fr", ["le 90", "ch@@ 60", "at 50", "chat 49"])
    options = (
        "--source-truecase-model",
        "truecase-model",
        "--target-bpe-vocabulary",
        pieces,
        "--vocabulary-threshold",
        50,
    )
    said = cli("import", "levt", "-o", "mine", "--normalize-punctuation", *options).err
    assert "truecasing" in said and "normalised punctuation" in said
    cli("export", "-m", "mine", "-o", "out/model.pt").ok()
    for name in ("mine", "out/model.pt"):
        pipeline = load_model(name).pipeline
        assert [" ".join(pipeline.source.split_words(line)) for line in sample["en"]] == truecased
        line = "Il dit « oui » – enfin…"
        assert pipeline.target.split_words(line) == moses([MosesPunctNormalizer("fr").normalize(line)], "fr")[0].split()
        assert set(pipeline.target.tokenize("le chat")) <= {"le", "ch@@", "at", "a@@", "t", "c@@", "h@@"}
        assert pipeline.fingerprint == load_model("mine").pipeline.fingerprint != levt.pipeline.fingerprint
    Path("mine/truecase-model.source").unlink()
    cli("inspect", "mine").refused("truecase-model.source", "no such file")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--romanian no-diacritics", ["Romanian on one side"]),
        ("--vocabulary-threshold 50", ["--source-bpe-vocabulary"]),
        ("--lowercase --truecase", ["either"]),
        ("--source-truecase-model text", ["not a Moses truecasing model"]),
    ],
)
def test_import_refuses_steps_that_cannot_apply(cli, write, options, words):
    write("text", ["Plain text."])
    cli("import", "levt", "-o", "mine", *options.split()).refused(*words)


def test_a_stored_three_letter_code_keeps_the_moses_rules_that_it_was_trained_with(levt, tmp_path):
    """Release 0.1.0 gave `eng` to Moses as it was, and its folders have no `moses_langs`."""
    vocabulary = levt.pipeline.source.vocabulary
    save_model(replace(levt, pipeline=Pipeline(TextConfig("eng", "fra"), vocabulary, vocabulary, None)), tmp_path / "m")
    assert "moses_langs" not in json.loads((tmp_path / "m/config.json").read_text())["text"]
    assert load_model(tmp_path / "m").pipeline.source.split_words("don't") == ["don", "&apos;", "t"]
