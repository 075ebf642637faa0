format: 1
summary: Prose arrives whole and the call after it is cut.
evidence: {anthropic: recorded}
turns:
  - text: I will put that in a file.
    calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
  - text: Done.
