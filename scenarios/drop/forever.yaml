format: 1
summary: Every attempt drops.
evidence: reported
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      end: close
      times: forever
  - text: Done.
