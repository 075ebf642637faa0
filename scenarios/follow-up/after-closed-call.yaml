format: 1
summary: The run ends on a cut write that parses, and the user writes again.
evidence: synthetic
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      arguments: closed
      times: forever
  - text: Done.
follow_up: Thank you. Please carry on with the garden notes.
