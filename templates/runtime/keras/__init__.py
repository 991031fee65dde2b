"""The Keras runtime."""
