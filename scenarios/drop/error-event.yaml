format: 1
summary: An error arrives inside the 200, in the middle of a call.
evidence: {openai-responses: recorded, default: documented}
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      end: error_event
  - text: Done.
