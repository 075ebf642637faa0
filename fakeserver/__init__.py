"""A fake provider that plays a scenario over HTTP."""
