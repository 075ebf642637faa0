format: 1
summary: The limit cuts the task that a sub-agent is to be given, which arrives as valid JSON.
evidence: synthetic
turns:
  - calls:
      - tool: delegate
        args: {task: Set down what is known about growing beans.}
        opens: beans
    fault:
      cut: {inside: task, keep: 22}
      arguments: closed
  - text: Done.
conversations:
  beans:
    turns:
      - text: Beans want sun and a firm pole. Sow them once the frost is over, and water them at dawn. Pick the pods while they are young.
