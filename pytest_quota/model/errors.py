"""What the model raises instead of guessing."""


class NotModelled(Exception):
    """The input is outside what the model specifies."""


class MalformedQuantity(ValueError):
    """The text is not in Kubernetes' quantity grammar."""
