format: 1
summary: The connection closes inside the arguments, before the body's end.
evidence: reported
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      end: close
  - text: Done.
