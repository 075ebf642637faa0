format: 1
summary: The limit cuts a sub-agent's write in the middle of its content.
evidence: synthetic
turns:
  - calls:
      - tool: delegate
        args: {task: Set down what is known about growing beans.}
        opens: beans
  - text: Done.
conversations:
  beans:
    turns:
      - calls:
          - tool: write
            args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
        fault:
          cut: {inside: content, keep: 18}
      - text: The notes are written.
