"""The running registry: hordes by name, their journal and checkpoints, stores, metrics and settings."""
