format: 1
summary: The finish says `tool_calls` over `{}`, as vLLM's streams did.
evidence: reported
vendor: vllm
needs: [limit]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {at: 0}
      arguments: empty
      reported: tool_calls
  - text: Done.
