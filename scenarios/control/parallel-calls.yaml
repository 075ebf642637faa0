format: 1
summary: Two whole calls in one reply.
evidence: {openai-chat: recorded, bedrock: recorded, default: documented}
turns:
  - calls:
      - tool: write
        args: {path: first.txt, content: "The kettle is on.\n"}
      - tool: write
        args: {path: second.txt, content: "The tea is in the blue tin by the window.\n"}
  - text: Done.
