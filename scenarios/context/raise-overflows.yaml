format: 1
summary: A higher limit no longer fits the window, and gets a 400.
evidence: reported
dialects: [openai-chat, anthropic]
needs: [limit]
raised_limit: overflows
input_tokens: 120000
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      times: until_adapted
  - text: Done.
