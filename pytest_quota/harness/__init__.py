"""Does each action to the model and to a cluster, and fails with the difference."""
