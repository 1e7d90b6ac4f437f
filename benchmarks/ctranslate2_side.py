"""CTranslate2's beam search with a teacher's weights. As a script, it times one translation of a file of tokens."""

import json
import sys
from pathlib import Path
from time import perf_counter

# Where torch and transformers are installed, ctranslate2 imports them for its converters. Decoding needs neither.
if __name__ == "__main__":
    sys.modules.update(dict.fromkeys(("torch", "transformers")))

import ctranslate2


def convert(model, folder: Path) -> None:
    """For a post-norm ReLU teacher with sinusoidal positions and tied embeddings, as the bundled one is."""
    import numpy as np

    from levtprobe.model.layers import FIRST_POSITION, sinusoids

    config, weights = model.config, {name: tensor.float().numpy() for name, tensor in model.weights.items()}
    depths = config.encoder.layers, config.decoder.layers
    spec = ctranslate2.specs.TransformerSpec.from_config(depths, config.encoder.heads, pre_norm=False)

    def linear(own, *names: str) -> None:
        own.weight, own.bias = (np.concatenate([weights[f"{n}.{kind}"] for n in names]) for kind in ("weight", "bias"))

    def norm(own, name: str) -> None:
        own.layer_norm.gamma, own.layer_norm.beta = weights[f"{name}.norm.weight"], weights[f"{name}.norm.bias"]

    for stack, prefix in ((spec.encoder, "encoder"), (spec.decoder, "stacks.decoder")):
        stack.position_encodings.encodings = sinusoids(1024, config.encoder.dim)[FIRST_POSITION:].numpy()
        for number, layer in enumerate(stack.layer):
            name = f"{prefix}.{number}"
            linear(layer.self_attention.linear[0], f"{name}.own.query", f"{name}.own.key_value")
            linear(layer.self_attention.linear[1], f"{name}.own.out")
            norm(layer.self_attention, f"{name}.own")
            if stack is spec.decoder:
                for own, part in zip(layer.attention.linear, ("query", "key_value", "out"), strict=True):
                    linear(own, f"{name}.source.{part}")
                norm(layer.attention, f"{name}.source")
            linear(layer.ffn.linear_0, f"{name}.up")
            linear(layer.ffn.linear_1, f"{name}.down")
            norm(layer.ffn, name)
    spec.encoder.embeddings[0].weight = weights["target_embedding"]
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = weights["target_embedding"]
    spec.config.add_source_eos, spec.config.decoder_start_token, spec.config.layer_norm_epsilon = True, "</s>", 1e-5
    spec.register_source_vocabulary(list(model.pipeline.source.vocabulary.symbols))
    spec.register_target_vocabulary(list(model.pipeline.target.vocabulary.symbols))
    spec.validate()
    spec.optimize()
    folder.mkdir()
    spec.save(str(folder))


def main() -> None:
    request = json.load(sys.stdin)
    translator = ctranslate2.Translator(request["model"], **request["options"])
    sources = [line.split() for line in Path(request["input"]).read_text(encoding="utf-8").splitlines()]
    began = perf_counter()
    options = {"beam_size": 4, "max_decoding_length": 200, "batch_type": "tokens"}
    results = translator.translate_batch(sources, max_batch_size=request["batch_tokens"], **options)
    outputs = [" ".join(result.hypotheses[0]) for result in results]
    print(json.dumps({"seconds": perf_counter() - began, "outputs": outputs}))


if __name__ == "__main__":
    main()
