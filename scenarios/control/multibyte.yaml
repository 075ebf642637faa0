format: 1
summary: Multi-byte characters are split between network writes.
evidence: synthetic
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "豆は五月に蒔く 🌱 déjà vu\n"}
    quirks: [split_bytes]
  - text: 完了しました 🌱
    quirks: [split_bytes]
