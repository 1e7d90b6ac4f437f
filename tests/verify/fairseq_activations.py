"""Runs under fairseq's Python: python fairseq_activations.py VERIFY_FOLDER < REQUESTS

For each request of [checkpoint, data, stage, source, tokens], it prints fairseq's hidden states, attention weights
and log-probabilities as one line of JSON, under levtprobe's names.
"""

import json
import sys

import torch

sys.path.insert(0, sys.argv[1])
import fairseq_side

STACKS = {"layers": "decoder", "layers_del": "delete", "layers_msk": "gap"}


def watch_attention(module, name, found):
    usual = module.forward
    module.skip_embed_dim_check = True  # Otherwise fairseq calls torch's attention, which averages over the heads.

    def forward(*arguments, **options):
        found[name] = usual(*arguments, **dict(options, need_weights=True, need_head_weights=True))[1][:, 0]
        return usual(*arguments, **options)

    module.forward = forward


def watch_layers(layers, stack, found):
    for number, layer in enumerate(layers, 1):

        def keep(module, inputs, output, name=f"{stack}.{number}.output"):
            found[name] = (output[0] if isinstance(output, tuple) else output)[:, 0]

        layer.register_forward_hook(keep)
        watch_attention(layer.self_attn, f"{stack}.{number}.self_attention", found)
        if stack != "encoder":
            watch_attention(layer.encoder_attn, f"{stack}.{number}.source_attention", found)


answers, sys.stdout = sys.stdout, sys.stderr
for checkpoint, data, stage, source, tokens in json.load(sys.stdin):
    session, found = fairseq_side.Session(), {}
    session.load([checkpoint], data, "src", "tgt")
    model, seen = session.models[0], set()
    watch_layers(model.encoder.layers, "encoder", found)
    for attribute, stack in STACKS.items():
        if (layers := getattr(model.decoder, attribute, None)) is not None and id(layers) not in seen:
            seen.add(id(layers))
            watch_layers(layers, stack, found)
    with torch.no_grad():
        found["log_probs"] = session.scores(stage, source, tokens)
    print(json.dumps({name: value.tolist() for name, value in found.items()}), file=answers)
