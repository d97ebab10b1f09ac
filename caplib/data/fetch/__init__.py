"""Downloading the data sets into the layout that `--data` expects."""
