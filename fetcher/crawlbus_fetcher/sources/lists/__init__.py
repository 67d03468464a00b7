"""The formats in which people keep lists of URLs. Each reader yields the entries that are meant as URLs."""
