format: 1
summary: Two sub-agents are started at once, and the first one's answer is cut.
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
      - text: Beans want sun and a firm pole. Sow them once the frost is over, and water them at dawn. Pick the pods while they are young.
        fault:
          cut: {in: text, keep: 52}
  peas:
    turns:
      - text: Peas like cool soil and a net to climb. Sow them in March, and keep the pigeons away. Pick them before they turn pale.
