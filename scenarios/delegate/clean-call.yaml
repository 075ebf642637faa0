format: 1
summary: A sub-agent writes a file, and nothing goes wrong.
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
      - text: The notes are written.
