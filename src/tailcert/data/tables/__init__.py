"""Columns, headers and item rows, independent of the file format."""
