"""The report as one HTML page that needs no other file and no network, and tables for a notebook."""

import base64
from collections.abc import Mapping, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from levtprobe.report.contents import Contents
from levtprobe.report.figures.charts import Chart
from levtprobe.report.findings.prose import Paragraph
from levtprobe.report.formats.explorer import explorer_sets
from levtprobe.report.outline import Section
from levtprobe.report.tables.arranging import arrange_for_screen
from levtprobe.report.tables.table import PrintedTable

TEMPLATES = Environment(
    loader=PackageLoader("levtprobe.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters["blocks"] = arrange_for_screen
TEMPLATES.filters["percent"] = "{:.0%}".format
TEMPLATES.tests["paragraph"] = lambda element: isinstance(element, Paragraph)
TEMPLATES.tests["chart"] = lambda exhibit: isinstance(exhibit, Chart)


def render_tables(tables: Sequence[PrintedTable]) -> str:
    return "\n".join(TEMPLATES.get_template("table.html").render(table=table) for table in tables)


def render_page(contents: Contents, sections: Sequence[Section], pictures: Mapping[str, bytes]) -> str:
    """`pictures` holds each chart's PNG, by its name."""
    encoded = {name: base64.b64encode(png).decode() for name, png in pictures.items()}
    page = TEMPLATES.get_template("report.html")
    return page.render(contents=contents, pictures=encoded, sets=explorer_sets(sections))
