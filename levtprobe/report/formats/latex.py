"""The report as a LaTeX document. It needs texlive-latex-recommended alone."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from levtprobe.report.contents import Contents, Exhibit
from levtprobe.report.figures.charts import Chart
from levtprobe.report.findings.prose import Paragraph, Span
from levtprobe.report.findings.summary import Element
from levtprobe.report.formats.latex_escape import escape
from levtprobe.report.formats.latex_tables import MACROS, caption
from levtprobe.report.options import Width

_PREAMBLE = r"""\usepackage[a4paper,margin=1.8cm]{geometry}
\usepackage{booktabs,graphicx,float}
\usepackage[font=small,labelfont=bf,skip=5pt,singlelinecheck=false]{caption}
\usepackage[bookmarks=false,hypertexnames=false,colorlinks,linkcolor=blue]{hyperref}
\renewenvironment{table*}[1][]{\begin{table}[H]}{\end{table}}
\newenvironment{items}{\begin{list}{--}{\leftmargin=1.2em\topsep=1pt\parsep=0pt\itemsep=0pt\partopsep=0pt}}{\end{list}}
\setlength{\parindent}{0pt}
\setlength{\parskip}{2pt}
\setlength{\intextsep}{9pt}
\sloppy
\raggedbottom
"""


def render_report(contents: Contents, floats: Mapping[str, str], width: Width, default_folder: bool) -> str:
    """`floats` holds each table's. In the default folder, `pdflatex reports/report.tex` works as well."""
    parts = [f"\\documentclass[10pt{',twocolumn' if width == 'column' else ''}]{{article}}", _PREAMBLE + MACROS]
    parts += [r"\graphicspath{{./}{reports/}}"] if default_folder else []
    parts += [r"\begin{document}", r"\section*{Findings}\enlargethispage{\baselineskip}"]
    for title, elements in contents.findings:
        parts += [*_subheading(title), r"{\footnotesize\raggedright", *_findings(elements, floats), "}"]
    for chapter, sections in contents.get_chapters().items():
        parts.append(f"\\clearpage\\section*{{{chapter}}}")
        for title, exhibits in sections:
            parts += [*_subheading(title), *(_exhibit(own, floats) for own in exhibits)]
    parts.append(r"\clearpage")
    if tables := contents.supplementary_tables:
        parts += [r"\section*{Supplementary tables}", r"{\small\raggedright"]
        for table in tables:
            entry = escape(f"Table {table.number}: {table.title} (tables/{table.name}.tex)")
            parts.append(f"\\hypertarget{{table-{table.name}}}{{}}{entry}\\par")
        parts.append("}")
    parts.append(r"\section*{Provenance}")
    for title, facts in contents.provenance:
        lines = (f"\\hangindent=2em \\textbf{{{escape(term)}:}} {escape(text)}\\par" for term, text in facts)
        parts += [*_subheading(title), r"{\small\raggedright", *lines, "}"]
    return "\n".join([*parts, "\\end{document}\n"])


def _subheading(title: str) -> list[str]:
    return [f"\\subsection*{{\\raggedright {escape(title)}}}"] if title else []


def _span(span: Span) -> str:
    command = {"plain": "", "strong": r"\textbf", "code": r"\texttt", "link": f"\\hyperlink{{table-{span.target}}}"}
    return f"{command[span.style]}{{{escape(span.text, numbers=span.style == 'plain')}}}"


def _findings(elements: Sequence[Element], floats: Mapping[str, str]) -> Iterator[str]:
    for is_list, run in groupby(elements, lambda element: isinstance(element, Paragraph) and element.style == "item"):
        texts = (
            "".join(map(_span, entry.spans)) if isinstance(entry, Paragraph) else _exhibit(entry, floats)
            for entry in run
        )
        if is_list:
            yield from (r"\nopagebreak\begin{items}", *(rf"\item {text}" for text in texts), r"\end{items}")
        else:
            yield from (rf"{text}\par" for text in texts)


def _exhibit(own: Exhibit, floats: Mapping[str, str]) -> str:
    if not isinstance(own, Chart):
        text = floats[own.name].replace(r"\begin{table}[tbp]", r"\begin{table}[H]")
        anchor = f"\\centering\\hypertarget{{table-{own.name}}}{{}}"
        return f"\\renewcommand{{\\thetable}}{{{own.number}}}\n" + text.replace(r"\centering", anchor, 1)
    picture = f"\\includegraphics[width=\\linewidth,height=0.8\\textheight,keepaspectratio]{{figures/{own.name}.pdf}}"
    lines = [f"\\renewcommand{{\\thefigure}}{{{own.number}}}", r"\begin{figure}[H]", r"\centering", picture]
    return "\n".join([*lines, caption(own.title, own.caption) + f"\\label{{fig:{own.name}}}", "\\end{figure}\n"])
