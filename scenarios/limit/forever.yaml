format: 1
summary: Every attempt is cut, whatever the loop does.
evidence: {gemini: synthetic, default: reported}
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      times: forever
  - text: Done.
