"""What the rules read from a transcript, and the words for it. No rule is defined here."""
