format: 1
summary: The stream ends in the second call, after a whole write.
evidence: synthetic
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: first.txt, content: "The kettle is on.\n"}
      - tool: write
        args: {path: second.txt, content: "The tea is in the blue tin by the window.\n"}
    fault:
      cut: {inside: content, keep: 18}
      end: eof
  - text: Done.
