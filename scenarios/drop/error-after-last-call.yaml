format: 1
summary: An error arrives after the last call is whole, and before the stop value.
evidence: synthetic
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {after_call: 1}
      end: error_event
  - text: Done.
