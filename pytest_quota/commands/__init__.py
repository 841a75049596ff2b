"""The `pytest-quota` subcommands. Each module has `configure(parser)` and `run(arguments)`."""
