format: 1
summary: Only keep-alives follow the start of a call, then the connection closes.
evidence: synthetic
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      end: stall
      pings: true
  - text: Done.
