"""The routes, by subject. Each parses, calls the data plane or the control plane, and renders."""
