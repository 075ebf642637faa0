format: 1
summary: The limit cuts the answer between two digits of a number.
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
