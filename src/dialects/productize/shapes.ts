// What hook payloads are made of. The PascalCase shapes travel with all of their keys; those that only
// Compozy has are optional.
import * as z from 'zod/mini';
import { isBase64 } from '../../base/base64.js';
import {
  flag,
  maybeFlag,
  maybeText,
  maybeWhole,
  nested,
  orNull,
  struct,
  text,
  textMap,
  texts,
  whole,
} from './decoding.js';

/** Nanoseconds pass the largest safe integer after 104 days. */
const nanoseconds = z.number().check(z.refine(Number.isInteger, 'expected whole nanoseconds'));
const base64 = z.string().check(z.refine(isBase64, 'expected base64'));

export const issue = struct({ Name: text, AbsPath: text, Content: text, CodeFile: text });
export const issues = z.array(issue);
export const groups = z.record(z.string(), z.nullable(issues));

const mcpServers = z.array(
  struct({ Stdio: orNull(struct({ Name: text, Command: text, Args: orNull(texts), Env: orNull(textMap) })) }),
);

export const job = struct({
  CodeFiles: orNull(texts),
  Groups: orNull(groups),
  TaskTitle: text,
  TaskType: text,
  SafeName: text,
  IDE: text,
  Model: text,
  ReasoningEffort: text,
  Prompt: orNull(base64),
  SystemPrompt: text,
  MCPServers: orNull(mcpServers),
  OutPromptPath: text,
  OutLog: text,
  ErrLog: text,
  TaskNumber: maybeWhole,
});

export const taskRuntime = { ide: maybeText, model: maybeText, reasoning_effort: maybeText };

export const config = struct({
  WorkspaceRoot: text,
  Name: text,
  Round: whole,
  Provider: text,
  PR: text,
  Nitpicks: flag,
  ReviewsDir: text,
  TasksDir: text,
  DryRun: flag,
  AutoCommit: flag,
  Concurrent: whole,
  BatchSize: whole,
  IDE: text,
  Model: text,
  AddDirs: orNull(texts),
  TailLines: whole,
  ReasoningEffort: text,
  AccessMode: text,
  AgentName: text,
  ExplicitRuntime: nested(struct({ IDE: flag, Model: flag, ReasoningEffort: flag, AccessMode: flag })),
  TaskRuntimeRules: orNull(
    z.array(struct({ id: maybeText, type: maybeText, complexity: maybeText, ...taskRuntime })),
  ),
  Mode: text,
  OutputFormat: text,
  Verbose: flag,
  Persist: flag,
  EnableExecutableExtensions: flag,
  DaemonOwned: flag,
  RunID: text,
  ParentRunID: text,
  PromptText: text,
  PromptFile: text,
  ReadPromptStdin: flag,
  ResolvedPromptText: text,
  IncludeCompleted: flag,
  IncludeResolved: flag,
  Timeout: z._default(nanoseconds, 0),
  MaxRetries: whole,
  RetryBackoffMultiplier: z._default(z.number(), 0),
  SoundEnabled: flag,
  SoundOnCompleted: text,
  SoundOnFailed: text,
  TUI: maybeFlag,
  SystemPrompt: maybeText,
  TargetTaskNumber: maybeWhole,
  Recursive: maybeFlag,
  RecoveryAttempt: maybeWhole,
  SoundOnParked: maybeText,
  StallEnabled: maybeFlag,
  StallTimeout: z.optional(nanoseconds),
  ChildStallTimeout: z.optional(nanoseconds),
  TerminalCommandTimeout: z.optional(nanoseconds),
  StallRetries: maybeWhole,
});

export const artifacts = struct({
  RunID: text,
  RunDir: text,
  RunDBPath: text,
  RunMetaPath: text,
  EventsPath: text,
  TurnsDir: text,
  JobsDir: text,
  ResultPath: text,
  RecoveryDir: maybeText,
});

export const batch = struct({
  name: maybeText,
  round: maybeWhole,
  provider: maybeText,
  pr: maybeText,
  reviews_dir: maybeText,
  batch_groups: z.optional(groups),
  auto_commit: maybeFlag,
  mode: maybeText,
  memory: z.optional(
    struct({
      directory: maybeText,
      workflow_path: maybeText,
      task_path: maybeText,
      workflow_needs_compaction: maybeFlag,
      task_needs_compaction: maybeFlag,
    }),
  ),
});

export const sessionFields = {
  prompt: maybeText,
  working_dir: maybeText,
  model: maybeText,
  mcp_servers: z.optional(mcpServers),
  extra_env: z.optional(textMap),
};

const blocks = z.optional(z.array(z.looseObject({ type: z.string() })));

export const sessionUpdate = struct({
  status: text,
  kind: maybeText,
  tool_call_id: maybeText,
  tool_call_state: maybeText,
  blocks,
  thought_blocks: blocks,
  plan_entries: z.optional(z.array(struct({ content: text, priority: text, status: text }))),
  available_commands: z.optional(
    z.array(struct({ name: text, description: maybeText, argument_hint: maybeText })),
  ),
  current_mode_id: maybeText,
  usage: z.optional(
    struct({
      input_tokens: maybeWhole,
      output_tokens: maybeWhole,
      total_tokens: maybeWhole,
      cache_reads: maybeWhole,
      cache_writes: maybeWhole,
    }),
  ),
});

export const outcome = struct({ status: text, error: maybeText });

export type Issue = z.output<typeof issue>;
export type Job = z.output<typeof job>;
export type RunConfig = z.output<typeof config>;
export type Batch = z.output<typeof batch>;
