import pytest
import torch

import levtprobe
from levtprobe import Decoding, InputError, Inspector, Translator

SOURCES = ["Open the file.", "The vote is tomorrow.", "Yes"]


def steps(translations):
    return [(list(own.trace.steps()), own.trace.output) for own in translations]


def few_rounds(model):
    return None if model.config.architecture.autoregressive else Decoding(max_rounds=3)


def test_with_no_change_the_decisions_are_the_engines(untrained):
    inspector, decoding = Inspector(untrained), few_rounds(untrained)
    translations = Translator(untrained, decoding, beam=None if decoding else 1).translate(SOURCES)
    stages = set()
    for state in (state for own in translations for state in inspector.states(own)):
        found = inspector.activations(state)["log_probs"].argmax(1).tolist()
        assert found == inspector.decisions(state)
        # An untrained model asks for more tokens than there is room for, and a teacher is made to end.
        if state.stage == "delete" or (state.stage == "token" and decoding and state.choices):
            assert tuple(found) == state.choices
        elif state.stage == "insert":
            assert all(choice in (own, 1) for own, choice in zip(found, state.choices, strict=True))
        elif not decoding:
            assert tuple(found[:-1]) == state.choices[:-1]
        stages.add(state.stage)
    assert stages == set(untrained.config.architecture.stages or ["token"]) - {"mask"}


@pytest.mark.parametrize("name", ["levt", "cmlm"])
def test_a_trained_models_decisions_are_the_engines(name, sample):
    inspector = Inspector(name)
    for translation in Translator(name).translate(sample["en"][::25]):
        for state in inspector.states(translation):
            assert tuple(inspector.activations(state)["log_probs"].argmax(1).tolist()) == state.choices


def test_replacing_every_activation_by_itself_changes_no_step(untrained):
    same = Inspector(untrained, dict.fromkeys(Inspector(untrained).names, lambda value: value))
    decoding = few_rounds(untrained)
    assert steps(same.translate(SOURCES, None, decoding)) == steps(Translator(untrained, decoding).translate(SOURCES))


@pytest.mark.parametrize(
    ("name", "tensor"),
    [
        ("encoder.1.self_attention.head.2", "encoder.0.own.out.weight"),
        ("decoder.2.source_attention.head.2", "stacks.decoder.1.source.out.weight"),
    ],
)
def test_masking_a_head_equals_zeroing_its_output_weights(untrained, zeroed, name, tensor):
    decoding = few_rounds(untrained)
    expected = steps(Translator(zeroed(untrained, [tensor], slice(8, 16)), decoding).translate(SOURCES))
    assert expected != steps(Translator(untrained, decoding).translate(SOURCES))
    by_weights = {name.partition(".head")[0]: torch.tensor([1.0, 0.0])[:, None, None].mul}
    for changes in ({name: 0}, {name: torch.zeros(8)}, {name: torch.zeros_like}, by_weights):
        assert steps(Inspector(untrained, changes).translate(SOURCES, None, decoding)) == expected


def test_the_activations_have_their_documented_names_and_shapes():
    inspector = Inspector("levt")
    [translation] = inspector.translate(["Open the file."], init=["Fermer le fichier."])
    state = inspector.state(translation, 1, "delete")
    found, source, target = inspector.activations(state), len(state.source) + 2, len(state.tokens) + 2
    assert list(found) == [*inspector.names, "log_probs"]
    assert found["decoder.3.source_attention"].shape == (4, target, source)
    assert found["decoder.1.self_attention.head.4"].shape == (target, 64)
    assert found["encoder.2.output"].shape == (source, 256) and found["log_probs"].shape == (target - 2, 2)
    torch.testing.assert_close(found["encoder.1.self_attention"].sum(2), torch.ones(4, source))


def test_another_sentences_encoder_states_give_that_sentences_translation():
    inspector = Inspector("levt")
    first, second = inspector.translate(["Open the file.", "Open the door."])
    states = inspector.activations(inspector.states(second)[0])["encoder.output"]
    [patched] = inspector.changed({"encoder.output": states}).translate(["Open the file."])
    assert patched.text == second.text != first.text


def test_a_changed_model_is_another_system_and_cannot_be_saved(levt, short_set, tmp_path):
    masked = Inspector(levt, {"decoder.3.source_attention": 0}).model
    first, second = levtprobe.probe("quality", {"a": levt, "b": masked}, short_set, results=tmp_path).results
    assert first.system.model != second.system.model
    assert first.estimates()["default", "all", "bleu"].value > second.estimates()["default", "all", "bleu"].value
    with pytest.raises(InputError, match="cannot be saved"):
        levtprobe.save_model(masked, tmp_path / "model")


def test_mistakes_are_named():
    inspector = Inspector("levt")
    with pytest.raises(InputError, match=r"no activation 'decoder\.0\.output'"):
        inspector.changed({"decoder.0.output": 0})
    with pytest.raises(InputError, match=r"shape \(2, 256\) here.*shape \(7,\)"):
        inspector.changed({"decoder.1.output": torch.zeros(7)}).translate(["Yes."])
    with pytest.raises(InputError, match=r"No head ran for delete in round 1.*1 placeholder"):
        inspector.state(inspector.translate(["Yes."])[0], 1, "delete")
    cmlm = Inspector("cmlm")
    with pytest.raises(InputError, match="not made by a levt"):
        inspector.explain(cmlm.translate(["Yes."])[0])
    with pytest.raises(InputError, match="no head for the stage placeholder"):
        cmlm.activations(inspector.states(inspector.translate(["Yes."])[0])[0])
