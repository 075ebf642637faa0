format: 1
summary: The first event of the stream is an error.
evidence: synthetic
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {event: 0}
      end: error_event
  - text: Done.
