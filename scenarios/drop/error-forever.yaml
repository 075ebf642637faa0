format: 1
summary: Every attempt ends in an error inside a 200.
evidence: synthetic
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      end: error_event
      times: forever
  - text: Done.
