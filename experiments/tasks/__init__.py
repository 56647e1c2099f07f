"""The tasks that experiments learn on."""
