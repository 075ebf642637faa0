format: 1
summary: A whole call that arrives a character at a time.
evidence: synthetic
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "He said \"yes\" and left {C:\\tmp}.\n"}
    chunk_chars: 1
  - text: Done.
