"""Answers searches: ranks the engine's matches, and adds snippets and suggestions."""
