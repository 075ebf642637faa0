"""What a loop tells the model, and what that means."""
