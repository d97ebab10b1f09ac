"""From results files to figures, tables and a short paper. It needs neither Keras nor the data."""

from caplib.report.build import build_report

__all__ = ["build_report"]
