format: 1
summary: The finish looks clean and the answer parses; only usage shows the cut.
evidence: {openai-chat: reported}
needs: [limit]
turns:
  - calls:
      - tool: structured-output
        args:
          title: Spring planting notes
          seedlings: 1250
          crops: [beans, leeks, quinces]
          advice: Water them at dawn and pick them in August.
    fault:
      cut: {before_key: advice}
      arguments: closed
      reported: tool_calls
