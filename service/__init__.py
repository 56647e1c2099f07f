"""The running host: hordes by name, their journal and checkpoints, stores, metrics and settings."""
