"""Settings, by topic."""

from givens.settings.loading import LOCAL_MODEL, Settings, SettingsError, load_settings, read_toml

__all__ = ["LOCAL_MODEL", "Settings", "SettingsError", "load_settings", "read_toml"]
