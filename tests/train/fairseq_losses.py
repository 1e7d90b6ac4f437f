"""Run by fairseq's Python: its own criterion on each case in a folder, with the given roll-ins."""

import json
import sys
from pathlib import Path

import torch
from fairseq import checkpoint_utils
from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion
from fairseq.criterions.nat_loss import LabelSmoothedDualImitationCriterion
from fairseq.data.data_utils import collate_tokens
from fairseq.models.nat import iterative_nonautoregressive_transformer

RAND = torch.rand


def fix_damage(later):
    """Give an iterative NAT these inputs for its later passes. A row of -1 stands for its own output."""

    def coins(size, device):
        return (later[0][:, 0] < 0).float()

    def damaged(*_):
        inputs = later.pop(0)
        return inputs[inputs[:, 0] >= 0]

    torch.rand, iterative_nonautoregressive_transformer._sequential_poisoning = coins, damaged


def run(folder):
    torch.rand = RAND
    case = json.loads((folder / "case.json").read_text())
    batch = {name: collate_tokens([torch.tensor(row) for row in rows], 1) for name, rows in case.items()}
    (model,), _, task = checkpoint_utils.load_model_ensemble_and_task([str(folder / "model.pt")], {"data": str(folder)})
    model.eval()
    inputs = {"src_tokens": batch["sources"], "src_lengths": batch["sources"].ne(1).sum(1)}
    sample = {"net_input": inputs, "target": batch["targets"], "nsentences": len(case["sources"])}
    sample["ntokens"] = int(batch["targets"].ne(1).sum())
    if hasattr(model, "initialize_output_tokens"):
        model.args.label_smoothing, model.decoder.sampling_for_deletion = 0.1, True
        model.decoder.sg_length_pred = "detached" in case
        torch.multinomial = lambda *_: batch["filled"].clone()
        fix_damage([batch[name] for name in batch if name.startswith("later")])
        sample["prev_target"] = batch["starts"]
        loss, _, logged = LabelSmoothedDualImitationCriterion(task, 0.1)(model, sample)
        factors = {"mask_ins-loss": 1, "word_ins-loss": 1, "word_del-loss": 1, "length-loss": 0.1}
        losses = [logged[name] * factor for name, factor in factors.items() if name in logged]
    else:
        inputs["prev_output_tokens"] = batch["starts"]
        # This criterion spreads its epsilon over the other classes; levtprobe's, like nat_loss, over all of them.
        epsilon = 0.1 * (1 - 1 / len(task.target_dictionary))
        loss = LabelSmoothedCrossEntropyCriterion(task, False, epsilon)(model, sample)[0] / sample["ntokens"]
        losses = [loss.item()]
    loss.backward()
    gradients = {name: value.grad for name, value in model.named_parameters() if value.grad is not None}
    torch.save({"losses": losses, "gradients": gradients}, folder / "answer.pt")


for name in sys.argv[1:]:
    run(Path(name))
