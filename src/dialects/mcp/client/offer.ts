import { hash } from 'node:crypto';
import { keepLatest } from '../../../base/collections.js';
import type { Announcement } from '../../../contract/schemas/contributions.js';
import type { Offer } from '../../../ports/peer.js';
import type { ServerEntry } from '../config/entry.js';
import { allowsTool } from '../config/tool-rules.js';
import type { Listed } from './lists.js';
import { objectIn, objectsIn, present, type Json } from './wire.js';

const LONGEST_NAME = 128;
const NAMES_REMEMBERED = 20_000;

/** Turns a server's lists into contributions, and their ids back into the server's own names. */
export class Offers {
  readonly #prefix: string;
  /** By id: the tools whose names had to be changed. One that is gone stays, for a pinned turn. */
  readonly #renamed = new Map<string, string>();

  constructor(
    private readonly server: string,
    private readonly entry: ServerEntry,
  ) {
    this.#prefix = entry.prefix === false ? '' : `${server}__`;
  }

  nameOf(kind: string, id: string): string {
    return (kind === 'tools' ? this.#renamed.get(id) : undefined) ?? id.slice(this.#prefix.length);
  }

  offerOf(listed: Listed, capabilities: Json): Offer {
    const completes = capabilities.completions ? ['complete'] : [];
    const reads = ['read', ...(objectIn(capabilities.resources).subscribe ? ['subscribe'] : [])];
    const tools = byField(listed.tools, 'name');
    // A result may link to a resource that is in no list.
    const unlisted = { fallback: true, name: this.server };
    return {
      contributions: [
        ...[...tools]
          .filter(([name]) => allowsTool(this.entry, name))
          .map(([name, tool]) => announce('tools', this.#toolId(name, tools), toTool(tool), ['run'])),
        ...[...byField(listed.prompts, 'name')].map(([name, prompt]) =>
          announce('prompts', this.#prefix + name, toPrompt(prompt), ['get', ...completes]),
        ),
        ...[...byField(listed.resources, 'uri')].map(([uri, resource]) =>
          announce('resources', uri, toResource(resource), reads),
        ),
        ...[...byField(listed.resourceTemplates, 'uriTemplate')].map(([uri, template]) =>
          announce('resources', uri, toResource(template), [...reads, ...completes]),
        ),
        ...(capabilities.resources ? [announce('resources', `{+${this.server}}`, unlisted, reads)] : []),
      ],
    };
  }

  /** MCP only advises on a name's characters. A hash keeps apart those that would come out alike. */
  #toolId(name: string, siblings: ReadonlyMap<string, unknown>): string {
    const plain = name.replace(/[^\w.-]/g, '_');
    let id = this.#prefix + plain;
    const isTaken = plain !== name && (siblings.has(plain) || (this.#renamed.get(id) ?? name) !== name);
    if (isTaken || id.length > LONGEST_NAME)
      id = `${id.slice(0, LONGEST_NAME - 9)}_${hash('sha256', name).slice(0, 8)}`;
    if (id === this.#prefix + name) this.#renamed.delete(id);
    else keepLatest(this.#renamed.set(id, name), NAMES_REMEMBERED);
    return id;
  }
}

/** Pages overlap when a list changes between them. The later one stands. */
function byField(items: readonly Json[], field: string): Map<string, Json> {
  return new Map(items.flatMap((item) => (typeof item[field] === 'string' ? [[item[field], item]] : [])));
}

function announce(kind: string, id: string, descriptor: Json, operations: string[]): Announcement {
  return { kind, id, descriptor: present(descriptor), operations };
}

function toTool({ title, description, inputSchema, outputSchema, annotations }: Json): Json {
  const hints = objectIn(annotations);
  const readOnly = hints.readOnlyHint === true || undefined;
  return {
    label: title ?? hints.title,
    description,
    parameters: inputSchema,
    outputSchema,
    annotations,
    readOnly,
  };
}

function toPrompt({ title: label, description, arguments: asked }: Json): Json {
  const toArgument = (it: Json) =>
    present({ name: it.name, label: it.title, description: it.description, required: it.required });
  return { label, description, arguments: objectsIn(asked).map(toArgument) };
}

function toResource({ name, title: label, description, mimeType, size, annotations }: Json): Json {
  return { name, label, description, mimeType, size, annotations };
}
