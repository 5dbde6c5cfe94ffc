"""Convert the HTML of a rendered derivation to LaTeX."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element

import tinyhtml5

from tailcert.rendering.tex.escaping import escape_text
from tailcert.rendering.typesetting import typeset_formula

_WRAPPERS = {
    "b": (r"\textbf{", "}"),
    "i": (r"\emph{", "}"),
    "em": (r"\emph{", "}"),
    "sub": (r"\textsubscript{", "}"),
    "sup": (r"\textsuperscript{", "}"),
    "p": ("\n\n", "\n\n"),
    "div": ("\n\n\\smallskip\\noindent\n", "\n\n"),
    "ul": ("\n\\begin{itemize}\n", "\n\\end{itemize}\n"),
    "li": ("\n\\item ", ""),
}
_MAX_FORMULA_WIDTH = 37_000  # thousandths of an em; leaves room for the equation number
_MAX_TABLE_WIDTH = 90  # characters
_MIN_WRAPPED_WIDTH = 24  # characters; more than any number
_COLUMN_PADDING = 3  # characters
_MAX_TABLE_ROWS = 25  # a tabular does not break across pages


def convert_html(markup: str) -> str:
    """Return `markup` as LaTeX. All text outside formula placeholders is escaped."""
    document = tinyhtml5.parse(f"<body>{markup}", namespace_html_elements=False)
    latex = re.sub(r" *\n *", "\n", _convert_children(document.find("body")))
    # A blank line before a display adds an empty line of text.
    return re.sub(r"\s+(?=\\begin\{equation\})", "\n", latex).strip()


def _convert_children(element: Element) -> str:
    text = (element.text or "").removeprefix("•\u2002")
    return escape_text(text) + "".join(_convert_element(child) + escape_text(child.tail or "") for child in element)


def _convert_element(element: Element) -> str:
    match element.tag:
        case "tex-inline":
            return f"${_normalize_formula(element.text or '')}$"
        case "tex-display":
            return _convert_equation(element.text or "")
        case "span" if element.get("class") == "equation":
            # LaTeX numbers the equation. The body includes any trailing punctuation.
            return _convert_equation("".join(element[0].itertext()))
        case "tex-cite":
            return rf"~\cite{{{element.text}}}"
        case "table":
            return _convert_table(list(element.iter("tr")))
    prefix, suffix = _WRAPPERS.get(element.tag, ("", ""))
    return prefix + _convert_children(element) + suffix


def _normalize_formula(latex: str) -> str:
    """Return `latex` as one line of ASCII, without the two commands that mathra accepts and LaTeX lacks."""
    latex = re.sub(r"\\([gl])t(?![a-zA-Z])", lambda match: ">" if match[1] == "g" else "<", latex)
    return re.sub(r"[^\x00-\x7f]", lambda match: rf"\text{{{escape_text(match[0])}}}", re.sub(r"\s+", " ", latex))


def _convert_equation(latex: str) -> str:
    formula = _normalize_formula(latex)
    if typeset_formula(latex, True).width > _MAX_FORMULA_WIDTH:
        formula = rf"\resizebox{{0.9\linewidth}}{{!}}{{$\displaystyle {formula}$}}"
    return f"\n\\begin{{equation}}\n{formula}\n\\end{{equation}}\n"


def _convert_table(rows: Sequence[Element]) -> str:
    """Return one tabular per `_MAX_TABLE_ROWS` of `rows`, each with the header. They fill lines like words."""
    header, *body = (" & ".join(_convert_children(cell).strip() for cell in row) + " \\\\\n" for row in rows)
    widths = [max(map(_estimate_width, column)) + _COLUMN_PADDING for column in zip(*rows, strict=False)]
    columns, total_width = _build_column_spec(widths)
    tabulars = [
        f"\\begin{{tabular}}[t]{{{columns}}}\n\\hline\n{header}\\hline\n"
        f"{''.join(body[start : start + _MAX_TABLE_ROWS])}\\hline\n\\end{{tabular}}"
        for start in range(0, len(body), _MAX_TABLE_ROWS)
    ]
    if total_width > _MAX_TABLE_WIDTH:
        tabulars = [rf"\resizebox{{\linewidth}}{{!}}{{{tabular}}}" for tabular in tabulars]
    content = "\\hspace{1em}\n".join(tabulars)
    return f"\n\\begin{{center}}\\small\\setlength{{\\lineskip}}{{1em}}\n{content}\n\\end{{center}}\n"


def _build_column_spec(widths: Sequence[int]) -> tuple[str, int]:
    """Return the argument of `tabular` and the table's width. In a table that is too wide, long cells wrap."""
    wide_count = sum(width > _MIN_WRAPPED_WIDTH for width in widths)
    if sum(widths) <= _MAX_TABLE_WIDTH or not wide_count:
        return "r" * len(widths), sum(widths)
    fixed_width = sum(width for width in widths if width <= _MIN_WRAPPED_WIDTH)
    wrapped_width = max(_MIN_WRAPPED_WIDTH, (_MAX_TABLE_WIDTH - fixed_width) // wide_count)
    fraction = (wrapped_width - _COLUMN_PADDING) / _MAX_TABLE_WIDTH
    wrapped_column = rf">{{\raggedright\arraybackslash}}p{{{0.9 * fraction:.2f}\linewidth}}"
    columns = "".join(wrapped_column if width > _MIN_WRAPPED_WIDTH else "r" for width in widths)
    return columns, fixed_width + wide_count * wrapped_width


def _estimate_width(cell: Element) -> int:
    """Return the approximate number of characters that `cell` prints."""
    return len(re.sub(r"\\[a-zA-Z]+|[{}_^]", "", "".join(cell.itertext()).strip()))
