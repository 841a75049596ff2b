"""Requests, watches and discovery in plain dicts, over the `kubernetes` client's transport."""
