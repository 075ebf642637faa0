format: 1
summary: A content filter stops an unstreamed answer, and its start is still sent.
evidence: {anthropic: documented}
dialects: [openai-responses, anthropic, gemini, bedrock]
needs: [unstreamed]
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
