import io
import pickle
import random
import unicodedata
from collections import Counter
from dataclasses import asdict

import pytest
import sentencepiece

from levtprobe import bundled
from levtprobe.errors import InputError
from levtprobe.files import settings
from levtprobe.files.reading import read_lines
from levtprobe.text import checks
from levtprobe.text.config import TextConfig
from levtprobe.text.pipeline import Pipeline
from levtprobe.text.vocabulary import Vocabulary


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline.load(bundled.MODELS / "levt", TextConfig("en", "fr"))


@pytest.fixture(scope="module")
def pieces(tmp_path_factory):
    """A sentencepiece pipeline, inferred as for a fairseq checkpoint."""
    lines, model = read_lines(bundled.SAMPLE_REFERENCE), io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=model, vocab_size=600, byte_fallback=True, minloglevel=2
    )
    path = tmp_path_factory.mktemp("pieces") / "spm.model"
    path.write_bytes(model.getvalue())
    library = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    vocabulary = Vocabulary.from_counts(Counter(library.id_to_piece(list(range(600)))))
    return Pipeline.infer("en", "fr", vocabulary, vocabulary, path)


def infer(symbols, codes=None):
    vocabulary = Vocabulary.from_counts(Counter(symbols))
    return Pipeline.infer("en", "fr", vocabulary, vocabulary, codes)


def read(side, lines, encoded=False, longest=200):
    return side.read(lines, "file", encoded=encoded, longest=longest)


def test_apostrophes_and_accents_give_the_same_tokens(pipeline):
    side, line = pipeline.target, "L'amitié d'un ami."
    tokens = side.tokenize(line)
    assert side.words(tokens) == ["L&apos;", "amitié", "d&apos;", "un", "ami", "."]
    assert side.tokenize(unicodedata.normalize("NFD", line.replace("'", "’"))) == tokens
    assert side.detokenize(tokens) == line


@pytest.mark.parametrize(
    ("symbols", "words"),
    [
        (["&apos;s"], "R &amp; D &#91; x &#93; a &#124; b peut-être"),
        (["&@@", "@-@"], "R &amp; D &#91; x &#93; a &#124; b peut @-@ être"),
        (["l'", "&"], "R & D [ x ] a | b peut-être"),
    ],
)
def test_escaping_and_hyphens_follow_the_dictionary(write, symbols, words):
    side = infer(symbols, write("codes", ["#version: 0.2", "e u"])).target
    tokens = side.tokenize("R&D [x] a|b peut-être")
    assert side.words(tokens) == words.split()
    assert side.detokenize(tokens) == "R & D [x] a | b peut-être"


def test_a_lower_case_dictionary_lower_cases_its_input():
    assert infer([f"a{number}" for number in range(1001)]).source.split_words("The Cat") == ["the", "cat"]
    assert infer(["a", "cat"]).source.split_words("The Cat") == ["The", "Cat"]


def test_words_and_subwords(pipeline):
    side, tokens = pipeline.target, ["le", "a@@", "b@@", "c", "@", "@@@", "x", "cha@@"]
    assert side.words(tokens) == ["le", "abc", "@", "@x", "cha"]
    assert side.word_spans(tokens) == [(0, 1), (1, 4), (4, 5), (5, 7), (7, 8)]
    assert side.is_subword(tokens) == [False, True, True, True, False, True, True, True]
    assert side.detokenize(["le", "cha@@"]) == "le cha"
    assert (side.words([]), side.word_spans([]), side.is_subword([]), side.detokenize([])) == ([], [], [], "")


def test_sentencepiece_follows_its_word_marker(pieces):
    side, tokens = pieces.target, ["▁le", "▁ch", "at", "▁a@@", "▁dort", "."]
    assert (pieces.config.subwords, pieces.config.moses) == ("sentencepiece", False)
    assert side.is_subword(tokens) == [False, True, True, False, False, False]
    assert side.words(tokens) == ["le", "chat", "a@@", "dort", "."]
    assert side.word_spans(tokens, split_punctuation=False)[-1] == (4, 6)
    assert side.words(["▁peut", "-", "être", "▁3", ",", "5", ",", "▁(", "x"]) == ["peut-être", "3,5", ",", "(", "x"]
    assert side.words(["▁", "今", "天", "天气", "很好", "。"]) == ["今天", "天气", "很好", "。"]
    assert side.moses_words(["▁l", "'", "ami", "."]) == ["l'", "ami", "."]
    line = "L'ami du R&D coûte 3 € ☃."
    assert side.detokenize(read(side, [line])[0]) == line
    assert infer(["▁le", "at"]).config.subwords == "sentencepiece"


def test_a_damaged_sentencepiece_model_is_refused(pieces, tmp_path):
    (tmp_path / "cut").write_bytes(pieces.codes[:1001])
    with pytest.raises(InputError, match="damaged sentencepiece"):
        infer(["▁a"], tmp_path / "cut")


@pytest.mark.parametrize("name", ["pipeline", "pieces"])
def test_saving_and_copying_change_nothing(request, tmp_path, name):
    original = request.getfixturevalue(name)
    original.save(tmp_path)
    loaded = Pipeline.load(tmp_path, settings.build(TextConfig, asdict(original.config), "config"))
    assert loaded.fingerprint == pickle.loads(pickle.dumps(original)).fingerprint == original.fingerprint
    assert (
        Pipeline(loaded.config, loaded.source.vocabulary, loaded.target.vocabulary, None).fingerprint
        != loaded.fingerprint
    )


def test_language_names_must_be_safe_and_tell_dictionaries_apart():
    one, other = Vocabulary.from_counts({"a": 1}), Vocabulary.from_counts({"b": 1})
    assert Pipeline(TextConfig("en", "en"), one, one, None).target.lang == "en"
    with pytest.raises(InputError, match="--langs"):
        Pipeline(TextConfig("en", "en"), one, other, None)
    with pytest.raises(InputError, match="not a language code"):
        TextConfig("../en", "fr")


def test_raw_text_needs_codes():
    side = infer(["a"]).source
    assert read(side, ["a a", ""], encoded=True) == [["a", "a"], []]
    with pytest.raises(InputError, match=r"--bpe-codes.*--encoded"):
        read(side, ["a a"])


@pytest.mark.parametrize("long", ["cat " * 11, "abcdefgh" * 12_000])
def test_a_long_line_is_named(pipeline, long):
    with pytest.raises(InputError, match=r"file, line 8: .*at most 10"):
        pipeline.source.read(["A cat.", long, "A dog."], "file", encoded=False, longest=10, first_line=7)


@pytest.mark.parametrize(
    ("side", "words", "ends"),
    [
        (
            "source",
            "the cat doesn't Anna's well-known 3.5 1,200 $5 50% café (maybe) \"so\" we're",
            [".", "?", "!", "..."],
        ),
        ("target", "l'été d'un qu'il peut-être aujourd'hui œuvre 3,5 Noël (ou) \"ça\" a-t-il", [".", " ?", " !", " :"]),
    ],
)
def test_ordinary_sentences_survive_the_round_trip(pipeline, side, words, ends):
    side, rng = getattr(pipeline, side), random.Random(3)
    for _ in range(500):
        clauses = (" ".join(rng.choices(words.split(), k=rng.randint(1, 6))) for _ in range(rng.randint(1, 3)))
        line = ", ".join(clauses) + rng.choice(ends)
        assert side.detokenize(read(side, [line])[0]) == line


def test_the_reference_tokens(shared):
    folder, corpus = shared / "reference", shared / "corpus"
    vocabularies = (Vocabulary.read(folder / f"dict.{lang}.txt") for lang in ("en", "fr"))
    found = Pipeline.infer("en", "fr", *vocabularies, folder / "bpe.codes")
    for side, raw, tokens in ((found.source, "en", "en"), (found.target, "fr", "fr"), (found.target, "tm.fr", "tm")):
        expected = read(side, read_lines(corpus / f"test.bpe.{tokens}"), encoded=True, longest=999)
        assert read(side, read_lines(corpus / f"test.{raw}"), longest=999) == expected
        assert checks.form_of([" ".join(map(side.unescape, side.words(line))) for line in expected]) == "tokenized"
