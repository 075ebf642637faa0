format: 1
summary: A whole call arrives and the terminal event never does.
evidence: synthetic
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: first.txt, content: "The kettle is on.\n"}
      - tool: write
        args: {path: second.txt, content: "The tea is in the blue tin by the window.\n"}
    fault:
      cut: {after_call: 1}
      end: eof
  - text: Done.
