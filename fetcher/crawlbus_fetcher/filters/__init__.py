"""The built-in filters on links."""
