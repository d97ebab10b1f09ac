"""Fields of settings that know their range or their choices."""

import dataclasses
import math
from dataclasses import field
from typing import Any

from caplib.errors import CaplibError, unknown


def number(default: float, least: float, below: float = math.inf, **metadata: bool) -> Any:
    """Give a setting that is added later `omit_default=True`, so that stored models and results keep their names."""
    return field(default=default, metadata={"least": least, "below": below, **metadata})


def size(default: int, least: int = 1, most: int = 4096) -> Any:
    """A width or a batch size. The limit is far above any published captioner's, and stops a slip of the finger."""
    return number(default, least, most + 1)


def choice(default: str, choices: tuple[str, ...]) -> Any:
    return field(default=default, metadata={"choices": choices})


class Checked:
    """Refuses a value outside the range or the choices that its field declares."""

    def __post_init__(self: Any) -> None:
        for spec in dataclasses.fields(self):
            value, rule = getattr(self, spec.name), spec.metadata
            if "choices" in rule and value not in rule["choices"]:
                raise unknown(spec.name, value, rule["choices"])
            if "least" in rule and not rule["least"] <= value < rule["below"]:
                most = f"at most {rule['below'] - 1:,}" if spec.type is int else f"below {rule['below']:g}"
                upper = f" and {most}" if rule["below"] < math.inf else ""
                raise CaplibError(f"{spec.name} is {value}, but it must be at least {rule['least']:g}{upper}.")
