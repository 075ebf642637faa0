format: 1
summary: The limit is already the model's largest, so a higher one gets a 400.
evidence: {gemini: synthetic, default: reported}
dialects: [openai-chat, anthropic, gemini, bedrock]
needs: [limit]
raised_limit: too_large
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      times: until_adapted
  - text: Done.
