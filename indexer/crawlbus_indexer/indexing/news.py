"""What the index worker tells its parent."""

from msgspec import Struct


class News(Struct, omit_defaults=True):
    """Without a warning or an error, it says that the index is open."""

    followed: int = 0  # changes that have just become searchable
    warning: str = ""
    error: str = ""
