format: 1
summary: MiniMax answers 400 to a request that replays the cut arguments.
evidence: reported
vendor: minimax
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
  - text: Done.
