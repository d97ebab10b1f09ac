"""One resumable training loop, and the objectives that it is given."""

__all__: list[str] = []
