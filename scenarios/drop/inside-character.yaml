format: 1
summary: The body ends in the middle of a UTF-8 character.
evidence: synthetic
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "豆は五月に蒔き、夜明けに水をやり、八月に摘む。\n"}
    fault:
      cut: {inside: content, keep: 12, tear: character}
      end: eof
  - text: Done.
