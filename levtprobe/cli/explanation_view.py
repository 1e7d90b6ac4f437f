"""`trace --explain`, on the terminal and as an HTML page."""

from collections.abc import Sequence
from itertools import groupby

from levtprobe.inspection.wording import METHOD, WordedEdit, strongest
from levtprobe.report.formats.html import TEMPLATES


def print_edits(edits: Sequence[WordedEdit]) -> None:
    print(f"\n{METHOD}")
    for step, own in groupby(edits, lambda edit: edit.step):
        print(f"\n{step}")
        for edit in own:
            others = ", ".join(f"{text} {probability:.0%}" for text, probability in edit.runners_up)
            print(f"  {edit.action} ({edit.probability:.0%}; runners-up: {others})")
            source = [(f"“{text}”", value) for text, value in edit.source]
            hypothesis = [(f"“{text}” at {place}", value) for place, (text, value) in enumerate(edit.hypothesis)]
            for name, tokens in (("source", source), ("hypothesis", hypothesis)):
                if named := strongest(tokens):
                    print(f"      {name:<10}  {', '.join(f'{text} ({value:.1f})' for text, value in named)}")
            if not strongest(edit.source + edit.hypothesis):
                print("      No single token matters.")


def render_edits(source: str, output: str, edits: Sequence[WordedEdit]) -> str:
    page = TEMPLATES.get_template("explanation.html")
    return page.render(source=source, output=output, edits=edits, method=METHOD, strongest=strongest)
