format: 1
summary: Azure opens its stream with a chunk that has no choices.
evidence: recorded
vendor: azure
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
  - text: Done.
