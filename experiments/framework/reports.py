"""Results as Markdown."""

import itertools
import re
import textwrap
from collections.abc import Sequence

from experiments.framework.results import Cell, Claim, Result, Row, Verdict


def markdown_table(rows: Sequence[Row]) -> str:
    lines = [list(rows[0]), *([_text(row[column]) for column in rows[0]] for row in rows)]
    header, *body = ("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)
    return "\n".join([header, "|" + "---|" * len(rows[0]), *body])


def summary(result: Result) -> str:
    """The method and the claims. A reference is in brackets, and a claim holds unless it is marked."""
    rows: list[Row] = []
    for source, claims in itertools.groupby(result.claims, lambda claim: claim.source):
        rows += [
            {"Source": "" if k else source, "Claim": claim.text, "Ours": _finding(claim)}
            for k, claim in enumerate(claims)
        ]
    paragraphs = (" ".join(part.split()) for part in result.method.split("\n\n"))
    wrapped = (textwrap.fill(one, 120, break_on_hyphens=False, break_long_words=False) for one in paragraphs)
    return "\n\n".join([*wrapped, markdown_table(rows)])


def report(name: str, result: Result) -> str:
    return f"# {result.title}\n\n{summary(result)}\n\n{markdown_table(result.table)}\n\n![{result.title}]({name}.png)\n"


def with_section(page: str, name: str, title: str, text: str) -> str:
    """The page with `text` between the experiment's two marks, which are added at the end if it has none."""
    start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
    section = f"{start}\n{text}\n{end}"
    page, found = re.subn(f"{start}.*?{end}", lambda _: section, page, flags=re.DOTALL)
    return page if found else f"{page}\n## {title}: `{name}`\n\n{section}\n"


def _finding(claim: Claim) -> str:
    reference = f" ({claim.published})" if claim.published else ""
    return f"{claim.ours}{reference}" + ("" if claim.verdict == Verdict.HOLDS else f": **{claim.verdict}**")


def _text(cell: Cell) -> str:
    return f"{cell:.4g}" if isinstance(cell, float) else str(cell)
