# aider, whose calls are edit blocks in the text: cutproof check examples/recipes/aider.yaml
command:
  - aider
  - --model=gpt-4o
  - --yes-always
  - --no-git
  - --no-check-update
  - --analytics-disable
  - --message={prompt}
cwd: "{workdir}"
env:
  LITELLM_LOCAL_MODEL_COST_MAP: "True"
