"""Simulated worlds to learn from."""
