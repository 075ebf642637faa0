# Codex with cutproof's stock tools over MCP, in place of its shell: cutproof check examples/recipes/codex-mcp.yaml
# The pattern for any agent that takes MCP servers and has no writer of its own. It needs cutproof's `mcp` extra.
command: [codex, exec, --skip-git-repo-check, --ephemeral, "{prompt}"]
cwd: "{workdir}"
env:
  CODEX_HOME: "{home}/.codex"
files:
  "{home}/.codex/config.toml": |
    model = "fake-model"
    model_provider = "cutproof"
    check_for_update_on_startup = false

    [mcp_servers.cutproof]
    command = "{python}"
    args = ["-m", "cutproof", "mcp", "--workdir", "{workdir}", "--effect-url", "{effect_url}"]
    required = true
    startup_timeout_sec = 60
    default_tools_approval_mode = "approve"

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

    [features]
    shell_tool = false
    # These fetch catalogues, or leave a process behind.
    apps = false
    plugins = false
    remote_plugin = false
    daemon_auto_start = false
    daemon_updates = false
