format: 1
summary: The context window fills during a call.
evidence: {anthropic: documented, bedrock: documented, openai-responses: documented}
input_tokens: 199000
turns:
  - text: "First I will leave a short note, so that there is some history to drop. First I will leave a short note, so that there is some history to drop. Here it is."
    calls:
      - tool: write
        args: {path: first.txt, content: "The kettle is on.\n"}
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      end: context_full
  - text: Done.
