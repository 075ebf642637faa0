format: 1
summary: The stream ends quietly after a call's name, and empty arguments look like none.
evidence: synthetic
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {at: 0}
      end: eof
  - text: Done.
