"""What an agent's prompt shows of its tools and of the way to call them."""
