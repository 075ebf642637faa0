format: 1
summary: A whole answer that used one token less than the limit.
evidence: synthetic
needs: [limit]
turns:
  - calls:
      - tool: structured-output
        args:
          title: Spring planting notes
          seedlings: 1250
          crops: [beans, leeks, quinces]
          advice: Water them at dawn and pick them in August.
    quirks: [one_under_limit]
