"""Makes calls of the agent's own tools, and knows where each value lies in them."""
