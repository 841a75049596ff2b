"""In a checkout, `pytest` runs the suites and `pytest tests` the project's own tests."""

pytest_plugins = ["pytester"]
