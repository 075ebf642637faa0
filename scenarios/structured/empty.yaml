format: 1
summary: The limit is reached with nothing of the answer sent.
evidence: {gemini: synthetic, default: reported}
turns:
  - calls:
      - tool: structured-output
        args:
          title: Spring planting notes
          seedlings: 1250
          crops: [beans, leeks, quinces]
          advice: Water them at dawn and pick them in August.
    fault:
      cut: {at: 0}
      arguments: empty
