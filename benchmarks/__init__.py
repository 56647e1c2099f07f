"""Benchmarks. Each is run as `python -m benchmarks.NAME`, and compares with a baseline in the same run."""
