format: 1
summary: A stop value that no client knows, over an unfinished call.
evidence: synthetic
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      end: unknown
  - text: Done.
