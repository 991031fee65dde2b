"""The MLX runtime."""
