format: 1
summary: The body ends cleanly inside the arguments, with no terminal event.
evidence: reported
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      end: eof
  - text: Done.
