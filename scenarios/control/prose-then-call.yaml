format: 1
summary: Prose before a whole call.
evidence: {bedrock: recorded, ollama: recorded, default: documented}
turns:
  - text: I will put that in a file.
    calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
  - text: Done.
