"""The routes, by subject. Each parses, calls the host, and renders."""
