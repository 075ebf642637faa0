format: 1
summary: Prose arrives whole, and the connection closes in the call after it.
evidence: reported
needs: [stream]
turns:
  - text: The plan is short enough for one file, so I will write it down now.
    calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      end: close
  - text: Done.
