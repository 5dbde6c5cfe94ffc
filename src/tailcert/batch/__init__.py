"""Render many specs into one output directory."""
