"""Parts for a loop that you own."""
