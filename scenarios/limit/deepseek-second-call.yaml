format: 1
summary: "DeepSeek: the first call whole, the second cut, usage on the finish chunk."
evidence: recorded
vendor: deepseek
turns:
  - calls:
      - tool: write
        args: {path: first.txt, content: "The kettle is on.\n"}
      - tool: write
        args: {path: second.txt, content: "The tea is in the blue tin by the window.\n"}
    fault:
      cut: {before_key: content}
  - text: Done.
