format: 1
summary: "The cut arrives as an error: 400 from OpenAI, 424 from Bedrock, 500 from Ollama."
evidence: {openai-chat: recorded, default: documented}
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      reported: http_error
  - text: Done.
