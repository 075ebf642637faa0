# Codex (@openai/codex 0.177.3), with `codex` on PATH: cutproof check examples/recipes/codex.yaml
# The model's name decides which tools Codex offers. A name that it does not know gets the plain shell tool.
command: [codex, exec, --skip-git-repo-check, --sandbox, workspace-write, "{prompt}"]
follow_up: [codex, exec, --skip-git-repo-check, --sandbox, workspace-write, resume, --last, "{prompt}"]
cwd: "{workdir}"
tools: {call: "*"}  # Their names depend on the model. A shell, a patch tool and sub-agents are used.
env:
  CODEX_HOME: "{home}/.codex"
files:
  "{home}/.codex/config.toml": |
    model = "fake-model"
    model_provider = "cutproof"
    check_for_update_on_startup = false

    [model_providers.cutproof]
    name = "cutproof"
    base_url = "{base_url}/v1"
    env_key = "OPENAI_API_KEY"
    wire_api = "responses"

    [analytics]
    enabled = false

    [feedback]
    enabled = false

    [otel]
    metrics_exporter = "none"

    # These fetch catalogues, or leave a process behind.
    [features]
    apps = false
    plugins = false
    remote_plugin = false
    daemon_auto_start = false
    daemon_updates = false
