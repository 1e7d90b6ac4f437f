"""A start that has all the right words in the wrong order."""

from levtprobe.probes.base import Notes, System
from levtprobe.probes.common import measures
from levtprobe.probes.common.bad_starts import BadStartProbe


class NoFluency(BadStartProbe):
    name = damage = "no-fluency"
    title = "A shuffled start"
    caption = "Decoding starts from the reference with its words shuffled. The paper calls this “no fluency”."
    description = "a shuffled start"
    row_label = "Shuffled"

    def notes(self, system: System) -> Notes:
        yield from super().notes(system)
        yield from () if self.custom else measures.word_notes(system)
