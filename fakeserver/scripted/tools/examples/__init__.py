"""Makes up values that fit a JSON Schema: plausible, valid, and the same in every run."""

from cutproof.fakeserver.scripted.tools.examples.making import UnusableSchema, minimal, plausible

__all__ = ["UnusableSchema", "minimal", "plausible"]
