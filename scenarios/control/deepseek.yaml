format: 1
summary: DeepSeek has `reasoning_content`, and usage on the finish chunk.
evidence: recorded
vendor: deepseek
turns:
  - reasoning: Let me weigh the options privately before I settle on a reply to this question.
    calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
  - text: Done.
