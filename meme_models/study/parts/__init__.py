"""The parts of a study. Each module has `run(study) -> figures` and `section(figures) -> blocks`."""
