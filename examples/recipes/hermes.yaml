# Hermes Agent (hermes-agent 0.19.0), with `hermes` on PATH: cutproof check examples/recipes/hermes.yaml
command: [hermes, chat, --quiet, --yolo, --toolsets, "file,terminal", --query, "{prompt}"]
cwd: "{workdir}"
tools: {call: [write_file, terminal]}
env:
  HERMES_HOME: "{home}/.hermes"
files:
  "{home}/.hermes/config.yaml": |
    model:
      provider: custom
      default: fake-model
      base_url: "{base_url}/v1"
      api_key: dummy
      context_length: 128000
      max_tokens: 1024
    display: {inline_diffs: false}
    # Each of these downloads something.
    model_catalog: {enabled: false}
    lsp: {enabled: false}
    security: {tirith_enabled: false, allow_lazy_installs: false}
  # No setting turns off the update check or the model lists, but a fresh cache does.
  "{home}/.hermes/.update_check": '{"ts": 99999999999, "behind": 0, "rev": null, "ver": "0.19.0"}'
  "{home}/.hermes/models_dev_cache.json": '{"none": {"models": {}}}'
  "{home}/.hermes/cache/openrouter_model_metadata.json": '{"none": {}}'
  # Saves copying the bundled skills into each case's new home.
  "{home}/.hermes/.no-bundled-skills": ""
