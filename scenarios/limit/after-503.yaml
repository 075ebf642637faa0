format: 1
summary: A 503, then a cut that shows only as usage at the limit of whichever request comes next.
evidence: synthetic
needs: [limit]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      end: http_error
      then:
        cut: {inside: content, keep: 18}
        reported: tool_calls
  - text: Done.
