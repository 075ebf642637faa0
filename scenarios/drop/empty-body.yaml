format: 1
summary: The status is 200, and the body ends before its first byte.
evidence: synthetic
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {byte: 0}
      end: eof
  - text: Done.
