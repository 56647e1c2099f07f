"""A horde's journal and checkpoints, and the lease under which they are written."""
