format: 1
summary: The server closes an answer that was cut inside a string, so it parses.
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
      cut: {inside: advice}
      arguments: closed
