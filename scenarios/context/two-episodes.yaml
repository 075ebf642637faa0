format: 1
summary: The window fills twice, with good turns between, so a loop that makes room only once gives up.
evidence: synthetic
input_tokens: 199000
dialects: [anthropic, bedrock]
turns:
  - calls:
      - tool: write
        args: {path: spring.txt, content: "A line about spring.\n"}
  - calls:
      - tool: write
        args: {path: summer.txt, content: "A line about summer.\n"}
    fault:
      cut: {inside: content}
      end: context_full
  - calls:
      - tool: write
        args: {path: autumn.txt, content: "A line about autumn.\n"}
  - calls:
      - tool: write
        args: {path: winter.txt, content: "A line about winter.\n"}
    fault:
      cut: {inside: content}
      end: context_full
  - text: Done.
