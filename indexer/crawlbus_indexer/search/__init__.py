"""From the engine's matches to hits: ranking, snippets and suggestions."""
