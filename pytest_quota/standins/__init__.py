"""Stand-ins for what a bare control plane lacks. A result that rests on one is labelled so."""
