"""One resumable training loop, and the objectives that it is given."""

import caplib.compute  # noqa: F401
