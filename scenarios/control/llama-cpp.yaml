format: 1
summary: llama.cpp adds timings to its usage chunk.
evidence: recorded
vendor: llama.cpp
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
  - text: Done.
