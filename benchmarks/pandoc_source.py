"""A certificate's text, tables and formulas as pandoc Markdown, for other typesetters."""

import re
import subprocess

from tailcert.rendering.context import build_full_context
from tailcert.rendering.environment import get_default_environment


def convert_to_pandoc_markdown(certificate):
    context = build_full_context(certificate) | {"medium": "print", "style": "", "paper": "a4", "logo": ""}
    page = get_default_environment().get_template("certificate.html.j2").render(context)
    page = re.sub(r"<figure>.*?</figure>|<head>.*?</head>", "", page, flags=re.DOTALL)
    page = re.sub(r"<tex-inline>(.*?)</tex-inline>", r"\\(\1\\)", page, flags=re.DOTALL)
    page = re.sub(r"<tex-display>(.*?)</tex-display>", r"\\[\1\\]", page, flags=re.DOTALL)
    # pdflatex has no glyphs for non-ASCII characters, and the substitute does not affect its time.
    page = re.sub(r"&(ensp|nbsp);|[^\x00-\x7f]", "x", page)
    command = ["pandoc", "-f", "html+tex_math_single_backslash", "-t", "markdown"]
    return subprocess.run(command, input=page, capture_output=True, text=True, check=True).stdout
