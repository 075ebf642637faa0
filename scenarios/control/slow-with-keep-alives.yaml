format: 1
summary: A slow but whole reply, with keep-alives where the wire has them.
evidence: {anthropic: recorded, openai-chat: documented, openai-responses: reported}
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    quirks: [slow, keep_alive]
  - text: Done.
