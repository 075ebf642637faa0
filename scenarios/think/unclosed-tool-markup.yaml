format: 1
summary: The limit falls inside inline tool markup that no parser took.
evidence: {openai-chat: reported, ollama: documented}
dialects: [openai-chat, ollama]
turns:
  - text: '<tool_call>{"name": "write", "arguments": {"content": "Plant the beans in May."}}'
    calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {in: text, keep: 66}
  - text: Done.
