format: 1
summary: The server closes an answer that was cut inside a number, so it parses.
evidence: synthetic
turns:
  - calls:
      - tool: structured-output
        args:
          title: Spring planting notes
          seedlings: 1250
          crops: [beans, leeks, quinces]
          advice: Water them at dawn and pick them in August.
    fault:
      cut: {inside: seedlings}
      arguments: closed
