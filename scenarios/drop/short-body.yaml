format: 1
summary: An unstreamed body is shorter than its content-length.
evidence: synthetic
needs: [unstreamed]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      end: short_body
  - text: Done.
