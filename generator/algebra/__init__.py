"""Symbolic tools that several stages share."""
