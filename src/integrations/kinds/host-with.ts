import type { HookPoints } from '../../contract/hook-point.js';
import type { StandardKinds } from '../../contract/standard-kinds.js';
import type { HostCalls } from '../../calls/api.js';
import type { InvokeOptions } from '../../contract/calls.js';

/** A host or a pin that has this standard kind. */
export type HostWith<Name extends keyof StandardKinds> = Pick<
  HostCalls<HookPoints, Pick<StandardKinds, Name>>,
  'list' | 'find' | 'invoke'
>;

export type MountCallOptions = Omit<InvokeOptions, 'operation'>;

export const mountCallOptions = ['signal', 'scope', 'meta', 'callId', 'timeoutMs', 'onProgress'] as const;
