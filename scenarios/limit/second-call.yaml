format: 1
summary: The first call is whole and the second is cut.
evidence: {openai-chat: recorded, openai-responses: reported}
turns:
  - calls:
      - tool: write
        args: {path: first.txt, content: "The kettle is on.\n"}
      - tool: write
        args: {path: second.txt, content: "The tea is in the blue tin by the window.\n"}
    fault:
      cut: {inside: content, keep: 18}
  - text: Done.
