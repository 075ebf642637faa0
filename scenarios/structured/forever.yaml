format: 1
summary: Every attempt at the answer is cut, whatever the loop does.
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
      cut: {inside: advice}
      times: forever
