"""The invented model: it plays a scenario to whatever agent asks."""
