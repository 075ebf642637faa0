format: 1
summary: An error arrives inside the 200, in the middle of the answer.
evidence: {gemini: synthetic, default: documented}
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
      end: error_event
