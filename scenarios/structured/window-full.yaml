format: 1
summary: The context window fills inside the answer.
evidence: {anthropic: documented, bedrock: documented}
dialects: [anthropic, bedrock]
input_tokens: 199000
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
      end: context_full
