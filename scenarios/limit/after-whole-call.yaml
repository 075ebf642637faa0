format: 1
summary: The limit falls exactly at the end of a whole call.
evidence: {openai-responses: reported}
turns:
  - calls:
      - tool: write
        args: {path: first.txt, content: "The kettle is on.\n"}
      - tool: write
        args: {path: second.txt, content: "The tea is in the blue tin by the window.\n"}
    fault:
      cut: {after_call: 1}
  - text: Done.
