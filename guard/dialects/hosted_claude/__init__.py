"""Anthropic Messages as Bedrock and Vertex serve it. Both name the model in the path."""
