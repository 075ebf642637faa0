format: 1
summary: A relay says `stop` with every piece of a whole call.
evidence: reported
dialects: [openai-chat]
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    quirks: [early_stops]
  - text: Done.
