format: 1
summary: The cut falls between a backslash and the rest of its escape.
evidence: synthetic
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 10, tear: escape}
  - text: Done.
