format: 1
summary: The model refuses, in a field of its own and under a clean finish.
evidence: {openai-chat: recorded, openai-responses: documented}
dialects: [openai-chat, openai-responses]
turns:
  - calls:
      - tool: structured-output
        args:
          title: Spring planting notes
          seedlings: 1250
          crops: [beans, leeks, quinces]
          advice: Water them at dawn and pick them in August.
    fault:
      end: refused
