"""The moves. Each draws an action that suits the state so far, or raises `Impossible`."""
