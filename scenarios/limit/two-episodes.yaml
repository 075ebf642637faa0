format: 1
summary: Two cuts with a good turn between them.
evidence: synthetic
turns:
  - calls:
      - tool: write
        args: {path: first.txt, content: "The kettle is on.\n"}
    fault:
      cut: {inside: content}
  - calls:
      - tool: write
        args: {path: second.txt, content: "The tea is in the blue tin by the window.\n"}
    fault:
      cut: {inside: content}
  - text: Done.
