"""Models whose training text was segmented into words, given text without spaces. The sentences are model-written."""

import io
from collections import Counter
from dataclasses import replace
from itertools import product

import pytest
from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import learn_bpe

from levtprobe.text.pipeline import Pipeline
from levtprobe.text.vocabulary import Vocabulary

WORDS = {
    "zh": ("我们 他们 老师 学生", "今天 明天 晚上 经常", "打开 保存 删除 修改", "这个 那些", "文件 窗口 报告 图片"),
    "ja": ("先生 学生 友達 社長", "は が", "今日 明日 毎朝 来週", "新聞 手紙 資料 写真", "を", "読む 送る 見る 探す"),
}


@pytest.fixture(params=WORDS)
def save_model_and_text(request, tiny, checkpoint, write):
    """Save a model from an unspaced language, whose training words are joined by `separator`, and both test files."""

    def save(separator):
        lang = request.param
        sentences = list(product(*map(str.split, WORDS[lang])))
        training_lines = list(map(separator.join, sentences))
        codes = io.StringIO()
        learn_bpe(training_lines, codes, 20)
        segmenter = BPE(io.StringIO(codes.getvalue()))
        source = Vocabulary.from_counts(Counter(segmenter.segment(" ".join(training_lines)).split()))
        model = tiny(words=(len(source) - 4, 14))
        pipeline = Pipeline.infer(lang, "fr", source, model.pipeline.target.vocabulary, None)
        write("run/bpe.codes", codes.getvalue().splitlines())
        write("raw", map("".join, sentences[::50]))
        write("segmented", map(" ".join, sentences[::50]))
        write("reference", ["Oui."] * len(sentences[::50]))
        return checkpoint(model=replace(model, pipeline=pipeline), source_lang=lang)

    return save


@pytest.mark.parametrize("command", ["probe length --ref reference --src", "translate -i"])
def test_unsegmented_text_is_refused_for_a_segmented_model(cli, save_model_and_text, command):
    model_options = "-m", save_model_and_text(" ")
    cli(*command.split(), "raw", *model_options).refused("raw has no spaces", "Segment it", "--force")
    cli(*command.split(), "raw", *model_options, "--force").ok()
    cli(*command.split(), "segmented", *model_options).ok()


def test_prepare_refuses_unsegmented_text_for_a_segmented_vocabulary(cli, save_model_and_text):
    model_path = save_model_and_text(" ")
    cli("prepare", "--src", "raw", "--ref", "reference", "-m", model_path, "-o", "data").refused("Segment it")


def test_unsegmented_text_is_accepted_for_an_unsegmented_model(cli, save_model_and_text):
    cli("probe", "length", "--ref", "reference", "--src", "raw", "-m", save_model_and_text("")).ok()
