"""Every way in: REST, the websocket and the command line."""
