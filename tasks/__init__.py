"""Benchmark tasks: data, splits, instances and metrics."""
