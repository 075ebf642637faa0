format: 1
summary: A call is cut, and the stream of the next attempt ends quietly inside it.
evidence: synthetic
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      then:
        cut: {inside: content, keep: 30}
        end: eof
  - text: Done.
