"""A start that is fluent but has nothing to do with the source."""

from levtprobe.probes.base import System
from levtprobe.probes.common.bad_starts import BadStartProbe
from levtprobe.study.damage import NO_PERMUTATION


class NoAccuracy(BadStartProbe):
    name = damage = "no-accuracy"
    title = "An unrelated start"
    caption = "Decoding starts from another line's reference. The paper calls this “no accuracy”."
    description = "an unrelated start"
    row_label = "Unrelated"

    def lacks(self, system: System) -> str | None:
        return NO_PERMUTATION if not self.custom and system.data.damaged.donors is None else None
