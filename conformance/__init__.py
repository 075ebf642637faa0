"""Run a target against the fake provider and judge it."""
