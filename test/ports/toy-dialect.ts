// A dialect with no process of its own. A `.toy` file holds JSON, with one unit for each key:
//   { "greeter": { "tools": { "hello": "Hi" } }, "guard": { "blocks": "rm" }, "script": { "runs": "…" } }
import { text } from 'node:stream/consumers';
import { BehaviorSubject, map, NEVER } from 'rxjs';
import * as z from 'zod/mini';
import { PillionError } from '../../src/base/errors.js';
import type { Link } from '../../src/ports/connector.js';
import type { Dialect } from '../../src/ports/dialect.js';
import type { ManifestText, Unit } from '../../src/ports/format.js';
import type { HookResult, InvokeRequest, Payload, Peer } from '../../src/ports/peer.js';
import type { Work } from '../../src/ports/work.js';

interface Toy {
  /** By name: each tool's answer. */
  readonly tools?: Record<string, string>;
  /** The tool that it refuses. */
  readonly blocks?: string;
  /** A script that decides on each tool call: exit code 2 blocks, with its output as the reason. */
  readonly runs?: string;
  readonly failsToStart?: boolean;
}

/** Every peer that was opened, oldest first. */
export const peers: ToyPeer[] = [];

export const toy: Dialect = {
  manifests: [],
  entryFields: { toy: z.looseObject({}) },
  claims: ({ path, entry = {} }) => path.endsWith('.toy') || 'toy' in entry,
  format: async () => ({ describe }),
  connector: async () => ({ open: (unit, link) => new ToyPeer(unit.details as Toy, link) }),
};

function describe({ folder, path, text: json, entry }: ManifestText): Unit[] {
  const inline = entry as { id: string; toy?: Toy };
  const toys: Record<string, Toy | null> = inline.toy ? { [inline.id]: inline.toy } : JSON.parse(json);
  return Object.entries(toys).map(([id, details]) => {
    if (!details)
      return new PillionError('MANIFEST_INVALID', {
        extension: id,
        message: `${id} is null.`,
        hint: 'Fill it.',
      });
    const guards = details.blocks ?? details.runs;
    return {
      id,
      dialect: 'toy',
      folder,
      manifestPath: path,
      inProcess: true,
      details,
      files: [],
      subscriptions: guards ? [{ name: 'tool.before', where: path, priority: 0 }] : [],
      contributes: [{ name: 'tools', where: path, ids: 'any', optional: true }],
      required: false,
      stopFirst: false,
      slots: [],
      capabilities: [],
      provides: [],
      requires: [],
    };
  });
}

class ToyPeer implements Peer {
  readonly tools$: BehaviorSubject<Record<string, string>>;
  readonly offer$;
  readonly lost$ = NEVER;
  readonly gone = new Promise<void>((resolve) => (this.stop = () => resolve()));
  readonly hooks = this;
  readonly contributions = this;
  readonly pids: number[] = [];
  declare stop: () => void;

  constructor(
    private readonly spec: Toy,
    readonly link: Link,
  ) {
    peers.push(this);
    this.tools$ = new BehaviorSubject(spec.tools ?? {});
    const announce = (id: string) => ({ kind: 'tools', id, descriptor: { name: id }, operations: ['run'] });
    this.offer$ = this.tools$.pipe(map((tools) => ({ contributions: Object.keys(tools).map(announce) })));
  }

  async greet() {
    if (this.spec.failsToStart) throw new Error('it was told to fail');
    return {};
  }

  async invoke({ id }: InvokeRequest) {
    return { content: [{ type: 'text', text: this.tools$.value[id] ?? 'gone' }] };
  }

  async intercept(_point: string, { value, json }: Payload, work: Work): Promise<HookResult> {
    const { blocks, runs } = this.spec;
    if (!runs)
      return (value as { name: string }).name === blocks ? { decision: 'block' } : { decision: 'continue' };

    const { extension, env, spawn } = this.link;
    const child = spawn({
      id: extension.id,
      command: process.execPath,
      args: ['-e', runs],
      cwd: extension.folder,
      env,
    });
    this.pids.push(child.pid!);
    child.stdin.end(json);
    const abandoned = new Promise<never>((_, reject) => (work.onAbandon = reject));
    const [reason, { code }] = await Promise.race([
      Promise.all([text(child.stdout), child.exited]),
      abandoned,
    ]);
    return code === 2 ? { decision: 'block', reason: this.link.show(reason) } : { decision: 'continue' };
  }
}
