"""Components whose libraries are not installed by default."""

from importlib.util import find_spec

from crawlbus_shared.errors import SettingError


def require_extra(extra: str, module: str, key: str = "type") -> None:
    """Refuses the setting `key` while the configuration is checked, without paying for the import."""
    if find_spec(module) is None:
        raise SettingError(key, f'this needs {module}; in the crawlbus folder, run: pip install ".[{extra}]"')
