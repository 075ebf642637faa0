"""The fix: refuse a cut call, say why, and ask again."""
