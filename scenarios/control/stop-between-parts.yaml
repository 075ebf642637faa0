format: 1
summary: A clean stop value comes after the prose, and the whole call follows it.
evidence: recorded
dialects: [gemini]
needs: [stream]
turns:
  - text: I will put that in a file.
    calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    quirks: [early_stops]
  - text: Done.
