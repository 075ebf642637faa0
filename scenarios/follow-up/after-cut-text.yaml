format: 1
summary: The run ends on a cut answer, and the user writes again.
evidence: synthetic
turns:
  - text: Beans want sun and a firm pole. Sow them once the frost is over, and water them at dawn. Pick the pods while they are young.
    fault:
      times: forever
follow_up: Thank you. Please carry on with the garden notes.
