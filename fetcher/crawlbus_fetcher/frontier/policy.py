"""The settings of one run, as far as the frontier's rules depend on them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from uuid import uuid4


@dataclass(frozen=True)
class Policy:
    max_depth: int | None = None
    depth_origin: str = ""  # where the limit was set
    depth_first: bool = False
    per_host: Callable[[str], int] = lambda host: 1
    allow_removals: bool = False
    audience: str = ""
    lease_seconds: float = 20
    fetcher: str = field(default_factory=lambda: uuid4().hex)

    def too_deep(self, depth: int) -> bool:
        return self.max_depth is not None and depth > self.max_depth

    def depth_detail(self, depth: int) -> str:
        limit = f"{self.max_depth} ({self.depth_origin})" if self.depth_origin else self.max_depth
        return f"it is {depth} link{'s' * (depth != 1)} from a seed, and the depth limit is {limit}"
