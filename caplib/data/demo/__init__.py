"""The demo's data: scenes that caplib draws, so that every lesson runs with no data set."""

from caplib.data.demo.layouts import demo_data

__all__ = ["demo_data"]
