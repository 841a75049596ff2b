"""What the tests put around a real control plane."""
