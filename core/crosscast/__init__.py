"""Honest time-series forecasting experiments on PyTorch and TensorFlow."""
