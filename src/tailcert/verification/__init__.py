"""Verification of an untrusted certificate file."""
