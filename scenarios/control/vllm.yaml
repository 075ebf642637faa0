format: 1
summary: vLLM has `reasoning`, and keep-alive comments.
evidence: documented
vendor: vllm
turns:
  - reasoning: Let me weigh the options privately before I settle on a reply to this question.
    calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    quirks: [keep_alive]
  - text: Done.
