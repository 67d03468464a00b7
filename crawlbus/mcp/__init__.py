"""The Model Context Protocol server, through which an assistant searches and reads the index."""
