format: 1
summary: Responses says `completed` for both the response and its cut item.
evidence: recorded
dialects: [openai-responses]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      reported: tool_calls
  - text: Done.
