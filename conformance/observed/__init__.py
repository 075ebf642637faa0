"""The transcript of a case, and what is read from it. No rule is defined here."""
