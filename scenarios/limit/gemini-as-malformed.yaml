format: 1
summary: Gemini reports a call that the limit cut as `MALFORMED_FUNCTION_CALL`.
evidence: synthetic
dialects: [gemini]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      reported: malformed
      usage: absent
  - text: Done.
