"""Jinja templates, a folder for each backend, and the runtime that every package carries."""
