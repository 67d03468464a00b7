"""The `[monitor]` table."""

from dataclasses import dataclass
from typing import Annotated, Literal

from crawlbus_shared.settings import setting


@dataclass
class MonitorSettings:
    """How a running command reports on itself."""

    metrics_port: Annotated[int, setting("Serve /metrics and /healthz on this port.", ge=1, le=65535)] | None = None
    metrics_host: Annotated[str, setting("The address for that port. Beyond loopback it needs `serve.token`.")] = (
        "127.0.0.1"
    )
    log_format: Annotated[Literal["text", "json"], setting("The form of the lines on standard error.")] = "text"
