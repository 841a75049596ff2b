"""The moves. Each draws one step that suits the scene, or None if there is nothing to act on."""
