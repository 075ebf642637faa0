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
syntax: search-replace  # This also lets cutproof write files in it.
env:
  LITELLM_LOCAL_MODEL_COST_MAP: "True"
files:
  # No setting stops it from downloading a list of models, but a fresh cache does.
  "{home}/.aider/caches/model_prices_and_context_window.json": '{"none": {}}'
