// A Mastra agent at its defaults, with one tool. mastra.yaml runs it.
import { appendFile, mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";

import { openai } from "@ai-sdk/openai";
import { Agent } from "@mastra/core/agent";
import { createTool } from "@mastra/core/tools";
import { z } from "zod";

const write_file = createTool({
  id: "write_file",
  description: "Write text to a file, or add it to the end of one.",
  inputSchema: z.object({
    path: z.string(),
    content: z.string(),
    mode: z.enum(["overwrite", "append"]).optional(),
  }),
  async execute({ path, content, mode }) {
    await mkdir(dirname(path), { recursive: true });
    await (mode === "append" ? appendFile : writeFile)(path, content);
    return `Wrote ${content.length} characters to ${path}.`;
  },
});

const agent = new Agent({
  id: "gardener",
  name: "Gardener",
  instructions: "You keep notes.",
  model: openai.chat("gpt-4o"),
  tools: { write_file },
});
const result = await agent.stream(process.argv[2], { modelSettings: { maxOutputTokens: 1024 } });
console.log(await result.text);
