"""Declares that caplib's code, as it is now, trains the same models as before: `python tools/pin_code.py`.

Models that users have stored then stay in use. Run it only after a change that cannot make a stored model wrong, such
as a new name or comment. After any other change leave it, and models are trained again.
"""

import importlib

from caplib import store
from caplib._source import PINS, version_of
from caplib.runs.code import WATCHED

store.write_json(PINS, {name: version_of(importlib.import_module(name)) for name in sorted(WATCHED)})
