import html
import math
import re

import pytest

from benchmarks.faithfulness import measure
from levtprobe import Decoding, Inspector, Translator
from levtprobe.inspection.wording import in_words

SENTENCE = "You cannot delete this file because it is open."


def test_every_edit_is_explained_with_the_engines_own_probability():
    [translation] = Translator("levt", confidences=True).translate([SENTENCE])
    found = Inspector("levt").explain(translation)
    rounds = translation.trace.history
    expected = {
        "delete": [
            p
            for r in rounds
            if r.before
            for p, flag in zip(r.delete_scores.probabilities, r.deleted, strict=True)
            if flag
        ],
        "placeholder": [
            math.exp(p) for r in rounds for p, gap in zip(r.gap_scores.best_log_prob, r.gaps, strict=True) if gap
        ],
        "token": [math.exp(p) for r in rounds if r.token_scores for p in r.token_scores.log_probs],
    }
    for stage, probabilities in expected.items():
        assert [own.probability for own in found if own.state.stage == stage] == pytest.approx(probabilities, abs=1e-4)
    assert all(own.runners_up[0][1] <= own.probability and own.choice not in dict(own.runners_up) for own in found)


def test_an_attribution_is_the_fall_in_log_probability_when_the_token_is_unknown():
    inspector = Inspector("levt")
    whole, occluded = Translator("levt").translate(["Open the file .", "Open the <unk> ."], encoded=True)
    first = inspector.explain(whole)[0]
    scores = [own.trace.round(1).gap_scores.distribution()[0, first.choice] for own in (whole, occluded)]
    assert first.source[2] == pytest.approx(scores[0] - scores[1], abs=1e-4)


def test_every_family_is_explained(untrained):
    inspector = Inspector(untrained)
    decoding = None if untrained.config.architecture.autoregressive else Decoding(max_rounds=2)
    translation, blank = inspector.translate(["Open the file.", ""], None, decoding)
    edits = [in_words(own, untrained.pipeline) for own in inspector.explain(translation)]
    assert edits and not inspector.explain(blank)
    assert all(math.isfinite(value) for edit in edits for _, value in edit.source + edit.hypothesis)


@pytest.mark.slow
def test_removing_the_top_tokens_flips_more_edits_than_removing_random_ones(sample, any_size_is_enough):
    found = measure(Inspector("levt"), [line for line in sample["en"] if 7 <= len(line.split()) <= 14][:40])
    for key in (("token", "source"), ("delete", "hypothesis")):
        assert found[key][2].low > 0


def test_trace_explains_on_the_terminal_and_in_html(cli, tmp_path):
    printed = cli("trace", "--explain", "--html", "page.html", SENTENCE).ok()
    assert printed.startswith(cli("trace", SENTENCE).ok()) and "occlusion" in printed
    assert re.search(r"write “fichier” at 6 \(\d+%; runners-up: “ce” .*\n +source +“file” \(", printed)
    assert re.search(r"delete “car” at 8 .*\n.*\n +hypothesis +“car” at 7", printed)
    page = html.unescape((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert re.findall(r"<b>(.*)</b>", page) == re.findall(
        r"^  (\S.*) \(\d+%", printed.partition("falls.")[2], re.MULTILINE
    )
    cli("trace", "--html", "page.html", SENTENCE).refused("page.html", "--overwrite")


def test_text_stays_text_in_the_page(cli, tmp_path):
    cli("trace", "--html", "page.html", "<script>x</script> & <b>").ok()
    assert "<script" not in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_what_cannot_be_explained_is_refused(cli):
    cli("trace", "--explain", "-m", "levt", "-m", "levt-kd", "Yes.").refused("ensemble")
    cli("trace", "--explain", "--max-rounds", "1", "yes " * 400).refused("at most 300")
