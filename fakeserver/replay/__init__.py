"""The player of recorded runs. It invents nothing, and imports nothing of the scripted model."""
