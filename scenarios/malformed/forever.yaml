format: 1
summary: Every attempt at a call is malformed.
evidence: {gemini: reported}
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      end: malformed
      times: forever
  - text: Done.
