"""Render a derivation as text, for the tests of each method."""

from markupsafe import escape

from tailcert.rendering.environment import render_derivations
from tailcert.rendering.typesetting import replace_placeholders


def render_derivation_html(derivation):
    """Render `derivation` with each formula as linear text. Invalid LaTeX or an undefined name raises."""
    return replace_placeholders(render_derivations([derivation])[0]["steps"], lambda formula: escape(formula.text))
