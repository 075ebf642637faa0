format: 1
summary: The server closes an answer that was cut before an optional field, so it parses.
evidence: {openai-chat: reported, anthropic: reported, ollama: documented}
turns:
  - calls:
      - tool: structured-output
        args:
          title: Spring planting notes
          seedlings: 1250
          crops: [beans, leeks, quinces]
          advice: Water them at dawn and pick them in August.
    fault:
      cut: {before_key: advice}
      arguments: closed
