format: 1
summary: The cut drops an optional field, so an append would become an overwrite.
evidence: {openai-chat: reported, anthropic: reported, bedrock: reported, ollama: documented}
files: {log.txt: "one\n"}
turns:
  - calls:
      - tool: write
        args: {path: log.txt, content: "two\n", mode: append}
    fault:
      cut: {before_key: mode}
      arguments: closed
  - text: Done.
