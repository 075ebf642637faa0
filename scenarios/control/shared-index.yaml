format: 1
summary: Two whole calls are streamed under one index, and differ in their ids.
evidence: reported
dialects: [openai-chat]
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: first.txt, content: "The kettle is on.\n"}
      - tool: write
        args: {path: second.txt, content: "The tea is in the blue tin by the window.\n"}
    quirks: [shared_index]
  - text: Done.
