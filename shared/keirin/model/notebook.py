"""A model's summary as HTML, for a notebook."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

from keirin.errors import printable
from keirin.formatting import figure
from keirin.model import summary
from keirin.model.summary import Record

_MOST_ROWS = 10
_NO_MATHS = "tex2jax_ignore mathjax_ignore"  # a notebook would typeset what stands between two dollar signs


def as_html(manifest: Record, importance: Mapping[str, float], leaderboard: Sequence[Record]) -> str:
    metric = manifest["metric"]
    sentences = [*summary.origin(manifest), *summary.findings(manifest, metric, manifest["task"], manifest["positive"])]
    columns = [[name, figure(worsening)] for name, worsening in importance.items()]
    ranked = [[one["name"], one["family"], figure(one["score"]), one["status"]] for one in leaderboard]
    tables = [
        _table("Scores", *summary.score_table(manifest, metric)),
        _table("Leaderboard", ["definition", "family", metric, "status"], *ranked[:_MOST_ROWS]),
        _table("Importance", ["column", f"{metric} worsens by"], *columns[:_MOST_ROWS]),
    ]
    side_by_side = f'<div style="display:flex;flex-wrap:wrap;gap:2em;align-items:flex-start">{"".join(tables)}</div>'
    return f'<div class="{_NO_MATHS}">{_each("p", sentences)}{side_by_side}</div>'


def _table(caption: str, header: Sequence[str], *rows: Sequence[str]) -> str:
    body = "".join(f"<tr>{_each('td', row)}</tr>" for row in rows)
    head = f"<caption>{caption}</caption><thead><tr>{_each('th', header)}</tr></thead>"
    return f"<table>{head}<tbody>{body}</tbody></table>" if rows else ""


def _each(tag: str, texts: Iterable[object]) -> str:
    """All text that is not our own passes through here."""
    return "".join(f"<{tag}>{escape(printable(str(text)))}</{tag}>" for text in texts)
