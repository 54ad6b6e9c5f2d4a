// An AI SDK agent with its own bash tool, an MCP server, a plugin's guard, hot reload and traces.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { stepCountIs, streamText, tool } from 'ai';
import { createHost, plainText } from 'pillion';
import { toLanguageModel, toTools } from 'pillion/ai-sdk';
import { instrument } from 'pillion/otel';
import { z } from 'zod';
import { printer } from './print-spans.mjs';

// Put your backend's exporter in the printer's place.
const tracing = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(printer)] });
tracing.register();

const here = import.meta.dirname;
const host = createHost({
  name: 'ai-sdk-example',
  extensions: ['model', '.mcp.json', 'guard'].map((path) => ({ path: join(here, path), required: true })),
  // The plugin's hooks know our tool by Claude Code's name for it.
  plugins: { tools: { bash: 'Bash' } },
  watch: true,
});
instrument(host);
host.events$.subscribe((event) => {
  if (event.type === 'warning') console.error(event.error.message);
  if (event.type !== 'reload.finished') return;
  console.log(`generation ${event.report.generation}: ${event.report.status}`);
  for (const { error } of event.report.failed) console.error(error.message);
});

const bash = tool({
  description: 'Runs a shell command.',
  inputSchema: z.object({ command: z.string() }),
  async execute({ command }, { abortSignal: signal }) {
    const options = { cwd: here, timeout: 60_000, signal };
    return (await promisify(execFile)('bash', ['-c', command], options)).stdout;
  },
});

async function answer(prompt, span) {
  // One generation for the whole turn, whatever is edited meanwhile.
  const turn = host.pin({ scope: 'demo' });
  try {
    // A stand-in that needs no key. Any model of the AI SDK can go here.
    const model = toLanguageModel(turn, 'plugin/model/demo/script');
    const result = streamText({ model, tools: toTools(turn, { bash }), stopWhen: stepCountIs(10), prompt });
    for await (const text of result.textStream) process.stdout.write(plainText(text));
  } finally {
    turn.release();
    span.end();
  }
}
const ask = (prompt) => tracing.getTracer('agent').startActiveSpan('turn', (span) => answer(prompt, span));

await host.start();
try {
  for (const prompt of ['run echo hello', 'run cat .env', 'add 2 3']) await ask(prompt);
  console.log('Type "run <command>" or "add <a> <b>". Edits to the extensions are live. Ctrl-D ends.');
  for await (const line of createInterface(process.stdin)) if (line) await ask(line);
} finally {
  await host.stop();
}
