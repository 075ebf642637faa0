format: 1
summary: The limit cuts a sub-agent's answer, however often it asks.
evidence: reported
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
        fault:
          times: forever
