"""Requests, watches and discovery in plain dicts, with the identity of a kubeconfig."""
