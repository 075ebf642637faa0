format: 1
summary: The body ends in the middle of a stream frame.
evidence: synthetic
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 30, tear: frame}
      end: eof
  - text: Done.
