format: 1
summary: The stream ends inside the answer, with no terminal event.
evidence: {gemini: synthetic, default: reported}
needs: [stream]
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
      end: eof
