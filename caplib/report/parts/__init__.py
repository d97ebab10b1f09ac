"""The parts of the report. Each has `write(paper, evidence)`, and adds only what the results can support."""
