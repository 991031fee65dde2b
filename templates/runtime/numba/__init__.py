"""The Numba runtime, for PyTorch's CPU tensors."""
