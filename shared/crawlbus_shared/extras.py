"""Checks that the libraries of an optional extra are installed."""

from importlib.util import find_spec

from crawlbus_shared.errors import SettingError


def require_extra(extra: str, module: str, key: str = "type") -> None:
    """Raises SettingError for `key` if `module` is not installed. It does not import the module."""
    if find_spec(module) is None:
        raise SettingError(key, f'this needs {module}; in the crawlbus folder, run: pip install ".[{extra}]"')
