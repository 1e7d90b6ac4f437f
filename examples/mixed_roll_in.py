"""A training plugin: the mixed roll-in of the original Levenshtein Transformer paper (Gu, Wang and Zhao, 2019).

In fairseq, the placeholder head sees only references with random tokens dropped. Here it also learns on the model's own
draft after deletion, which is what it meets in decoding.

    levtprobe train --data data --plugin examples/mixed_roll_in.py -o run
"""

import levtprobe


class MixedRollIn(levtprobe.LevenshteinObjective):
    def extra_losses(self, batch, encoded, draft):
        return {"own_gap": self.placeholder_loss(draft.after_deletion(), batch.targets, encoded)}
