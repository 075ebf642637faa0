"""Each clause of each rule for loops: a loop, a scenario, and the verdict with its message.

To add one, add a `clause(...)` under its rule. `ci/mutate conformance/agents/rules` lists what no clause holds yet.
"""

from tests.conformance.rule_clauses import answer, control, hint, history, partial, refuse, request, retry

CLAUSES = {
    rule: clauses
    for family in (control, refuse, hint, retry, request, history, answer, partial)
    for rule, clauses in family.CLAUSES.items()
}
