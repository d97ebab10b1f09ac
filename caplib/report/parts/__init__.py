"""The numbers, verdicts and tables behind the paper's templates. Each module serves the template of its name."""
