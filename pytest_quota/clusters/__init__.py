"""The three ways to a cluster. Each yields the same small value."""
