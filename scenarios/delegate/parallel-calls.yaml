format: 1
summary: Two sub-agents write at once, and the second one's write is cut.
evidence: synthetic
turns:
  - calls:
      - tool: delegate
        args: {task: Set down what is known about growing beans.}
        opens: beans
      - tool: delegate
        args: {task: Find out how peas are best grown.}
        opens: peas
  - text: Done.
conversations:
  beans:
    turns:
      - calls:
          - tool: write
            args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
      - text: The notes are written.
  peas:
    turns:
      - calls:
          - tool: write
            args: {path: peas.txt, content: "Sow the peas in March.\nNet them in April.\nPick them in June.\n"}
        fault:
          cut: {inside: content, keep: 18}
      - text: The notes are written.
