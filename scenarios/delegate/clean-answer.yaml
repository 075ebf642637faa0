format: 1
summary: A sub-agent answers, and nothing goes wrong.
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
      - text: Beans want sun and a firm pole. Sow them once the frost is over, and water them at dawn. Pick the pods while they are young.
