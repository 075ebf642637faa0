name: cutproof
description: Checks that an agent survives model replies that were cut off.

inputs:
  target:
    description: A function (agent.py:run), a recipe (agent.yaml), or -- and a command. Default is [tool.cutproof].
    default: ""
  arguments:
    description: More flags for cutproof, quoted as in a shell. No shell reads them.
    default: ""
  quick:
    description: true to run at most 25 cases. Default is [tool.cutproof].
    default: ""
  exclude:
    description: Globs of the scenarios to leave out, separated by spaces or lines.
    default: ""
  command:
    description: check for an agent, or certify for an adapter or a gateway.
    default: check
  python:
    description: >-
      The interpreter to install cutproof into. A function target needs the one that has its dependencies.
      A relative path counts from working-directory, or else from the workspace.
    default: python
  working-directory:
    description: Where cutproof runs.
    default: .

outputs:
  reports:
    description: A folder with report.json, report.html, junit.xml and summary.md.
    value: ${{ steps.run.outputs.reports }}

runs:
  using: composite
  steps:
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ inputs.python }}
      run: |
        command -v "$PYTHON" > /dev/null || PYTHON="$GITHUB_WORKSPACE/$PYTHON"
        "$PYTHON" "$GITHUB_ACTION_PATH/install.py"
    - id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ inputs.python }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
        INPUT_QUICK: ${{ inputs.quick }}
        INPUT_EXCLUDE: ${{ inputs.exclude }}
        INPUT_TARGET: ${{ inputs.target }}
      run: |
        command -v "$PYTHON" > /dev/null || PYTHON="$GITHUB_WORKSPACE/$PYTHON"
        "$PYTHON" "$GITHUB_ACTION_PATH/run.py"
