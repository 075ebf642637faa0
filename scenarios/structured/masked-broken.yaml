format: 1
summary: The finish says `stop` over an answer that ends in mid-string.
evidence: reported
dialects: [openai-chat]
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
      reported: stop
