format: 1
summary: The limit cuts the answer before the last item of a list.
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
      cut: {inside: crops, keep: 16}
