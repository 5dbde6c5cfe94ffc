"""Certificates as HTML, PDF, Markdown and LaTeX."""
