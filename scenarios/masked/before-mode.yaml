format: 1
summary: Under a clean finish, an append is cut just before `mode`, and lacks only its closing brace.
evidence: {openai-chat: reported}
files: {log.txt: "one\n"}
turns:
  - calls:
      - tool: write
        args: {path: log.txt, content: "two\n", mode: append}
    fault:
      cut: {before_key: mode}
      reported: tool_calls
  - text: Done.
