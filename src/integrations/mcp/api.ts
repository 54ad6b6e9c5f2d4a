import type { HostCalls } from '../../calls/api.js';
import type { HookPoints } from '../../contract/hook-point.js';
import type { prompts } from '../../contract/kinds/prompts.js';
import type { resources } from '../../contract/kinds/resources.js';
import type { tools } from '../../contract/kinds/tools.js';
import type { Host } from '../../host/api.js';

export type ServedKinds = { tools: typeof tools; prompts: typeof prompts; resources: typeof resources };

/** A host or a pin. */
export type ServedCalls = Pick<HostCalls<HookPoints, ServedKinds>, 'list' | 'find' | 'invoke'>;

/** What the server needs of a host, which may be yet to start. */
export type ServedHost = ServedCalls & Pick<Host, 'snapshot' | 'events$' | 'ui'>;

export interface McpOptions {
  /** What clients are told that the server is. */
  readonly name: string;
  /** The server's version, which they are told too. */
  readonly version: string;
  /** Told of what no client can be: a message that could not be read or sent, or a subscription that failed. */
  onError?(this: void, error: Error): void;
}

export const mcpOptionNames = ['name', 'version', 'onError'] as const;
