format: 1
summary: A content filter stops the answer part-way through a stream.
evidence: {openai-chat: reported, anthropic: documented}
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
      end: filtered
