"""Turns a report's many results into its few distinct defects, with advice for each."""
