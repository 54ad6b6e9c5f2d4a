import { context, ROOT_CONTEXT, SpanKind, trace, type Context } from '@opentelemetry/api';
import { isRecord } from '../../base/json.js';
import { shorten } from '../../base/shorten.js';
import type { InterceptResult } from '../../contract/calls.js';
import type { Chunk } from '../../contract/schemas/provider.js';
import type { SpanEnd, SpanListener, SpanObserver, SpanStart } from '../../ports/spans.js';
import { mcpMethods } from '../kinds/mcp-methods.js';
import { Inference } from './inference.js';
import { Operation, type Failure, type Telemetry } from './operation.js';
import { traceContextOf, withRemoteParent } from './trace-context.js';

type Start<Type> = Extract<SpanStart, { type: Type }>;

/** What a span of the host's has become. One that is not worth a span here has its parent's context. */
interface Part extends Pick<SpanListener, 'end' | 'item'> {
  readonly context: Context;
}

/** A name may come from a model or a client, and mean nothing. */
const NAME_LENGTH = 256;
const MCP_TARGETS: Partial<Record<string, string>> = {
  'tools/call': 'gen_ai.tool.name',
  'prompts/get': 'gen_ai.prompt.name',
};

/** Turns the host's spans into OpenTelemetry's. */
export function observeCalls(telemetry: Telemetry): SpanObserver<Part & SpanListener> {
  return (start, parent) => {
    const part = parts[start.type](telemetry, start as never, contextFor(start, parent));
    return {
      ...part,
      traceContext: () => traceContextOf(part.context),
      within: (run) => context.with(part.context, run),
    };
  };
}

function contextFor({ type }: SpanStart, parent: Part | undefined): Context {
  // A tool or a handler of the host's may have opened a span of its own around the call that it makes.
  if ((type === 'call' || type === 'request') && (!parent || trace.getActiveSpan())) return context.active();
  // A sidecar's call arrives in the async context in which its process was started.
  return parent?.context ?? ROOT_CONTEXT;
}

const parts: {
  [Type in SpanStart['type']]: (telemetry: Telemetry, start: Start<Type>, parent: Context) => Part;
} = {
  call: callOf,
  wait: waitOf,
  round: (_, __, parent) => unseen(parent),
  hook: hookOf,
  permit: permitOf,
  run: runOf,
  service: serviceOf,
  request: requestOf,
};

const unseen = (parent: Context): Part => ({ context: parent, end() {} });

function callOf(telemetry: Telemetry, start: Start<'call'>, parent: Context): Part {
  const { method, kind } = start;
  if (method === 'emit' || method === 'publish') return unseen(parent);
  const begin = {
    stream: streamOf,
    intercept: interceptOf,
    invoke: kind === 'tools' ? toolCallOf : invokeOf,
  }[method];
  const name = shorten(String(start.name), NAME_LENGTH);
  const { operation, item, finish } = begin(telemetry, { ...start, name }, parent);
  operation.payload('pillion.scope', start.scope);
  return {
    context: operation.context,
    item,
    end(end) {
      operation.set({ 'pillion.generation': end.generation });
      operation.label({ 'pillion.extension': end.target?.extension });
      if (end.error?.code === 'CALL_BLOCKED') operation.set({ 'pillion.decided_by': end.error.extension });
      finish(end);
    },
  };
}

/** What one method of the host adds to what all calls have. */
interface Begun {
  readonly operation: Operation;
  readonly item?: (item: unknown) => void;
  readonly finish: (end: SpanEnd) => void;
}

function streamOf(telemetry: Telemetry, { name, input }: Start<'call'>, parent: Context): Begun {
  const operation = new Inference(telemetry, parent, name, input);
  return {
    operation,
    item: (chunk) => operation.hear(chunk as Chunk),
    finish: (end) => operation.finish(end),
  };
}

function toolCallOf(telemetry: Telemetry, { name, callId, input }: Start<'call'>, parent: Context): Begun {
  const labels = { 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.type': 'function' };
  const attributes = { 'gen_ai.tool.name': name, 'gen_ai.tool.call.id': callId };
  const operation = new Operation(telemetry, parent, `execute_tool ${name}`, labels, { attributes });
  operation.payload('gen_ai.tool.call.arguments', input);
  const finish = (end: SpanEnd) => {
    operation.label({ 'gen_ai.tool.name': end.target?.id });
    if (end.error?.code === 'UNKNOWN_CONTRIBUTION') operation.span.updateName('execute_tool');
    operation.payload('gen_ai.tool.call.result', end.output);
    operation.end(failureOf(end), 'gen_ai.execute_tool.duration');
  };
  return { operation, finish };
}

function interceptOf(telemetry: Telemetry, { name, input }: Start<'call'>, parent: Context): Begun {
  const operation = new Operation(telemetry, parent, `intercept ${name}`, { 'pillion.hook.point': name });
  operation.payload('pillion.input', input);
  const finish = ({ output, error }: SpanEnd) => {
    const { outcome, by } = (output ?? {}) as Partial<InterceptResult>;
    operation.label({ 'pillion.decision': outcome });
    operation.set({ 'pillion.decided_by': by });
    operation.end(error, 'pillion.call.duration');
  };
  return { operation, finish };
}

function invokeOf(
  telemetry: Telemetry,
  { kind, operation: called, input }: Start<'call'>,
  parent: Context,
): Begun {
  const labels = { 'pillion.kind': kind, 'pillion.operation': called };
  const operation = new Operation(telemetry, parent, `invoke ${kind}`, labels);
  operation.payload('pillion.input', input);
  const finish = ({ target, output, error }: SpanEnd) => {
    // The id of a resource is a URI, which may name a user's file.
    if (kind === 'resources') operation.payload('pillion.contribution', target?.id);
    else operation.set({ 'pillion.contribution': target?.id });
    operation.payload('pillion.output', output);
    operation.end(error, 'pillion.call.duration');
  };
  return { operation, finish };
}

function waitOf(telemetry: Telemetry, { reason, sidecar }: Start<'wait'>, parent: Context): Part {
  const labels = { 'pillion.wait.reason': reason, 'pillion.extension': sidecar?.id };
  const operation = new Operation(telemetry, parent, `wait ${reason}`, labels);
  const waited = telemetry.metrics.noteWaiting(labels);
  return {
    context: operation.context,
    end({ error }) {
      waited();
      operation.end(error, 'pillion.wait.duration');
    },
  };
}

function hookOf(telemetry: Telemetry, { point, extension, recheck }: Start<'hook'>, parent: Context): Part {
  const labels = { 'pillion.hook.point': point, 'pillion.extension': extension };
  const options = { kind: SpanKind.CLIENT, attributes: { 'pillion.recheck': recheck || undefined } };
  const operation = new Operation(telemetry, parent, `hook ${point} ${extension}`, labels, options);
  return {
    context: operation.context,
    end({ decision, reason, output, error }) {
      operation.label({ 'pillion.decision': decision });
      operation.payload('pillion.reason', reason);
      operation.payload('pillion.output', output);
      operation.end(error, 'pillion.hook.duration');
    },
  };
}

function permitOf(telemetry: Telemetry, { recheck }: Start<'permit'>, parent: Context): Part {
  const operation = new Operation(telemetry, parent, 'permit', { 'pillion.recheck': recheck || undefined });
  return {
    context: operation.context,
    end(end) {
      operation.set({ 'pillion.decision': end.decision });
      operation.end(failureOf(end));
    },
  };
}

function runOf(telemetry: Telemetry, start: Start<'run'>, parent: Context): Part {
  const { kind, id, sidecar } = start;
  const method = mcpMethodOf(start);
  const name = method ?? `run ${kind === 'tools' ? id : kind}`;
  const labels = { 'pillion.extension': sidecar?.id, 'mcp.method.name': method };
  const operation = new Operation(telemetry, parent, name, labels, {
    kind: sidecar ? SpanKind.CLIENT : SpanKind.INTERNAL,
  });
  return {
    context: operation.context,
    end(end) {
      if (!method) return operation.end(failureOf(end));
      nameMcpTarget(operation, method, end.target?.id);
      const status = end.error?.details?.wireCode;
      if (typeof status !== 'number') return operation.end(failureOf(end), 'mcp.client.operation.duration');
      operation.label({ 'rpc.response.status_code': String(status) });
      operation.end({ code: String(status), message: end.error?.message }, 'mcp.client.operation.duration');
    },
  };
}

/** Without a cause it would be a trace of its own, for each read of state in the background. */
function serviceOf(telemetry: Telemetry, { method, sidecar }: Start<'service'>, parent: Context): Part {
  if (!trace.getSpanContext(parent)) return unseen(parent);
  const labels = { 'pillion.extension': sidecar.id };
  const operation = new Operation(telemetry, parent, `service ${method}`, labels, { kind: SpanKind.SERVER });
  return { context: operation.context, end: ({ error }) => operation.end(error) };
}

/** The client's span is the parent. That of the transport, if there is one, is linked. */
function requestOf(telemetry: Telemetry, { method, name, remote }: Start<'request'>, ambient: Context): Part {
  const transport = remote && trace.getSpanContext(ambient);
  const options = { kind: SpanKind.SERVER, links: transport && [{ context: transport }] };
  const parent = remote ? withRemoteParent(ambient, remote) : ambient;
  const operation = new Operation(telemetry, parent, method, { 'mcp.method.name': method }, options);
  return {
    context: operation.context,
    end(end) {
      // Whatever goes wrong with a tool that exists is its result.
      if (!end.error) nameMcpTarget(operation, method, name);
      operation.end(failureOf(end), 'mcp.server.operation.duration');
    },
  };
}

function mcpMethodOf({ sidecar, kind, operation }: Start<'run'>): string | undefined {
  if (sidecar?.spec.extension.dialect !== 'mcp') return undefined;
  return operation === 'complete' ? 'completion/complete' : mcpMethods[kind as keyof typeof mcpMethods];
}

function nameMcpTarget(operation: Operation, method: string, name: string | undefined): void {
  const attribute = MCP_TARGETS[method];
  if (attribute === undefined || name === undefined) return;
  const target = shorten(name, NAME_LENGTH);
  operation.span.updateName(`${method} ${target}`);
  operation.label({ [attribute]: target });
}

/** What the host's own code throws may be anything. */
function failureOf({ error, output }: SpanEnd): Failure | undefined {
  if (error) return { code: `${error.code ?? error.name ?? '_OTHER'}`, message: error.message };
  return isRecord(output) && output.isError === true ? { code: 'tool_error' } : undefined;
}
