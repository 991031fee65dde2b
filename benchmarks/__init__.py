"""What `symact bench` does not time. Run these in the repository:

python -m benchmarks --help              whole layers and models, on a GPU
python benchmarks/frameworks.py mlx      MLX, or Keras on `jax` or `tensorflow`, on a CPU
"""
