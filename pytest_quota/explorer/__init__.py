"""Random sequences of actions, done to the model and a cluster; and the case files they leave."""
