format: 1
summary: The run ends on a whole write and a cut one, and the user writes again.
evidence: synthetic
turns:
  - calls:
      - tool: write
        args: {path: first.txt, content: "The kettle is on.\n"}
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      times: forever
  - text: Done.
follow_up: Thank you. Please carry on with the garden notes.
