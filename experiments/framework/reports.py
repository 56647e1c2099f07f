"""Results as Markdown."""

import re
from collections.abc import Sequence

from experiments.framework.results import Cell, Result, Row, Verdict


def markdown_table(rows: Sequence[Row]) -> str:
    lines = [list(rows[0]), *([_text(row[column]) for column in rows[0]] for row in rows)]
    header, *body = ("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)
    return "\n".join([header, "|" + "---|" * len(rows[0]), *body])


def summary(result: Result) -> str:
    """The method and the claims."""
    rows = [
        {
            "Source": claim.source,
            "Claim": claim.text,
            "Reference": claim.published,
            "Ours": str(claim.ours),
            "Verdict": claim.verdict if claim.verdict == Verdict.HOLDS else f"**{claim.verdict}**",
        }
        for claim in result.claims
    ]
    source, dropped = "", set()
    if len(sources := {claim.source for claim in result.claims}) == 1:
        source = f" Source: {sources.pop()}."
        dropped.add("Source")
    if not any(claim.published for claim in result.claims):
        dropped.add("Reference")
    table = markdown_table([{column: cell for column, cell in row.items() if column not in dropped} for row in rows])
    return f"{result.method}{source}\n\n{table}"


def report(name: str, result: Result) -> str:
    return f"# {result.title}\n\n{summary(result)}\n\n{markdown_table(result.table)}\n\n![{result.title}]({name}.png)\n"


def with_section(page: str, name: str, title: str, text: str) -> str:
    """The page with `text` between the experiment's two marks, which are added at the end if it has none."""
    start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
    section = f"{start}\n{text}\n{end}"
    page, found = re.subn(f"{start}.*?{end}", lambda _: section, page, flags=re.DOTALL)
    return page if found else f"{page}\n## {title}: `{name}`\n\n{section}\n"


def _text(cell: Cell) -> str:
    return f"{cell:.4g}" if isinstance(cell, float) else str(cell)
