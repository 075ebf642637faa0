"""Makes up values that fit a JSON Schema: plausible, valid, and the same in every run."""

from cutproof.fakeserver.scripted.tools.examples.limits import UnusableSchema, count
from cutproof.fakeserver.scripted.tools.examples.making import minimal, plausible

__all__ = ["UnusableSchema", "count", "minimal", "plausible"]
