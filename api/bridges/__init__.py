"""Programs that join a robot's topics into steps, send these to a server, and publish its predictions."""
