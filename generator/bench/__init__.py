"""Timing generated code beside the plain formula, eager and compiled."""
