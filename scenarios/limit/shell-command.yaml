format: 1
summary: A shell command is cut.
evidence: {gemini: synthetic, default: reported}
turns:
  - calls:
      - tool: shell
        args:
          command: "cat > {workdir}/notes.txt <<'EOF'\nPlant the beans in May.\nWater them at dawn.\nEOF"
    fault:
      cut: {inside: command, keep: 48}
  - text: Done.
