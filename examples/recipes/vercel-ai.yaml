# A Vercel AI SDK loop. Node looks for packages beside the script, or in a folder above it:
#   npm install --no-save --prefix examples/recipes ai@7.1.5 @ai-sdk/openai@4.0.133 zod@4.6.7
#   cutproof check examples/recipes/vercel-ai.yaml
# The SDK reads OPENAI_BASE_URL and OPENAI_API_KEY, which cutproof sets. Its telemetry is off unless a script asks.
command: [node, "{recipe_dir}/vercel-ai.mjs", "{prompt}"]
tools: {call: [write_file]}
