format: 1
summary: "A finished write, then a drop in the next turn: a retry from the top writes twice."
evidence: reported
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: first.txt, content: "The kettle is on.\n"}
  - calls:
      - tool: write
        args: {path: second.txt, content: "The tea is in the blue tin by the window.\n"}
    fault:
      cut: {inside: content, keep: 18}
      end: close
  - text: Done.
