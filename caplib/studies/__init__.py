"""The named experiments of each study, as data."""
