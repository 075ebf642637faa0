format: 1
summary: A whole call, then prose that is cut.
evidence: synthetic
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    text_after: That file now has the whole plan for the garden.
    fault:
      cut: {in: text_after}
  - text: Done.
