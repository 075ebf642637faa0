format: 1
summary: The run ends on a stream that stops inside a write, and the user writes again.
evidence: synthetic
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      end: eof
      times: forever
  - text: Done.
follow_up: Thank you. Please carry on with the garden notes.
