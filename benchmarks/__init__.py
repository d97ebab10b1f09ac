"""Measurements of speed and size. docs/performance.md has their method and their figures."""
