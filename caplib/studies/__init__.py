"""The named experiments of each study, as data."""

__all__: list[str] = []
