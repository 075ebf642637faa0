"""From the bytes of a reply to its values."""
