format: 1
summary: The tags are split across chunks.
evidence: {openai-chat: documented, bedrock: recorded, ollama: documented}
needs: [stream]
turns:
  - text: "<thinking>Let me weigh the options privately before I settle on a reply to this question.</thinking>Paris is the capital of France."
    chunk_chars: 3
