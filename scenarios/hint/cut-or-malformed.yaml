format: 1
summary: The same broken bytes arrive under a clean finish, then under a cut.
evidence: synthetic
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      end: malformed
      reported: tool_calls
      then:
        cut: {inside: content, keep: 18}
  - text: Done.
