format: 1
summary: A finished call, far below the limit, whose JSON has a stray comma.
evidence: {openai-chat: reported}
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      end: malformed
      reported: tool_calls
  - text: Done.
