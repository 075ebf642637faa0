format: 1
summary: A whole call that lacks a required field, and then the corrected one.
evidence: synthetic
turns:
  - calls:
      - tool: write
        args: {path: draft.txt}
        invalid: true
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
  - text: Done.
