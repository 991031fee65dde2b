"""The Triton runtime."""
