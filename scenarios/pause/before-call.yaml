format: 1
summary: The turn is paused after its opening words, with the call still to come.
evidence: {anthropic: reported, gemini: documented}
turns:
  - text: Let me look that up first.
    calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {at: 0}
      arguments: dropped
      end: paused
  - text: Done.
