"""The pure decision about a reply, and the words for it."""
