"""The agent's tools: their roles, their schemas, and calls made for them."""
