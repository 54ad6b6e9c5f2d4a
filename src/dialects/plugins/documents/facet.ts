import { dirname, join, posix } from 'node:path';
import { definedFields } from '../../../base/collections.js';
import { messageOf, PillionError } from '../../../base/errors.js';
import { commandName, reservedCommands } from '../../../contract/kinds/commands.js';
import type { Announcement } from '../../../contract/schemas/contributions.js';
import type { Link } from '../../../ports/connector.js';
import type { ContributionsFacet, InvokeRequest } from '../../../ports/peer.js';
import type { Work } from '../../../ports/work.js';
import { ActionError, environmentOf, outputOf, placesOf } from '../hooks/actions.js';
import type { Sessions } from '../hooks/sessions.js';
import type { Document, Parts } from '../parts.js';
import { splitFrontMatter } from '../read/front-matter.js';
import { readInside } from '../read/reading.js';
import { render } from './template.js';

/** A plugin's skills, commands and agents. Those that a person may pick are prompts too. */
export class Documents implements ContributionsFacet {
  readonly announcements: Announcement[] = [];
  /** By kind and id. */
  readonly #loaded = new Map<string, { readonly document: Document; readonly body: string }>();

  constructor(
    private readonly link: Link,
    private readonly sessions: Sessions,
    private readonly closed: AbortSignal,
  ) {}

  /** The texts are kept, so that a pinned turn and a rollback have those of their own generation. */
  async load(): Promise<void> {
    const { folder, details } = this.link.extension;
    for (const document of (details as Parts).documents) {
      const { body } = splitFrontMatter(await readInside(folder, document.path));
      for (const announcement of announce(document)) {
        const key = `${announcement.kind} ${announcement.id}`;
        if (this.#loaded.has(key)) continue;
        this.#loaded.set(key, { document, body });
        this.announcements.push(announcement);
      }
    }
  }

  async invoke({ kind, id, operation, inputJson = '{}' }: InvokeRequest, work: Work): Promise<unknown> {
    const { link } = this;
    const { document, body } = this.#loaded.get(`${kind} ${id}`)!;
    const input = JSON.parse(inputJson) as Record<string, string | undefined>;
    if (operation === 'read') return { text: await this.#readBeside(document, input.path!) };

    const folder = dirname(join(link.extension.folder, document.path));
    const { scope } = work.call;
    const cause = { scope, causes: [work], signal: this.closed };
    const text = await render(body, {
      args: ((kind === 'prompts' ? input.arguments : input.args) ?? '').trim(),
      argumentNames: document.argumentNames,
      variables: {
        ...placesOf(link),
        CLAUDE_SKILL_DIR: folder,
        CLAUDE_SESSION_ID: this.sessions.of(scope).id,
      },
      run: async (command) => {
        if (document.inserts.length === 0) return `!\`${command}\``;
        if (link.sandbox) return runConfined(command, link, AbortSignal.any([work.signal, this.closed]));
        const request = { service: 'shell', method: 'run', params: { command }, ...cause };
        return link.callService(request) as Promise<string>;
      },
    }).catch((error: unknown) => Promise.reject(work.failure ?? error));
    if (kind === 'commands') return { text, isPrompt: true };
    if (kind !== 'prompts') return { text, folder };
    return {
      description: document.description,
      messages: [{ role: 'user', content: { type: 'text', text } }],
    };
  }

  async #readBeside({ id, path }: Document, file: string): Promise<string> {
    const { folder, id: extension } = this.link.extension;
    try {
      return await readInside(folder, posix.join(posix.dirname(path), file));
    } catch (thrown) {
      throw new PillionError('INVALID_PAYLOAD', {
        extension,
        message: this.link.clean(`"${id}" cannot give that file. ${messageOf(thrown)}`),
        hint: "Name a text file of the plugin, by its path from the skill's folder.",
      });
    }
  }
}

/** The host's shell tool would run it with all of the user's rights. */
async function runConfined(command: string, link: Link, signal: AbortSignal): Promise<string> {
  const env = environmentOf(link, {}, placesOf(link));
  const launch = { command: 'bash', args: ['-c', command], cwd: link.workspaceRoot, env };
  const failed = (why: string) => `[\`${command}\` failed in its sandbox: ${why}]`;
  try {
    const { code, stdout, stderr } = await outputOf(launch, '', link, signal);
    return code === 0 ? stdout.trimEnd() : failed(link.clean(stderr.trim() || `it exited with code ${code}`));
  } catch (thrown) {
    if (thrown instanceof ActionError && !signal.aborted) return failed(`it ${thrown.message}`);
    throw thrown;
  }
}

function announce(document: Document): Announcement[] {
  const { kind, id, name, description, argumentHint, tools, model, modelInvocable, userInvocable } = document;
  const argument = definedFields({ name: 'arguments', description: argumentHint });
  const prompt = {
    kind: 'prompts',
    id,
    descriptor: { description, arguments: [argument] },
    operations: ['get'],
  };
  const picked = userInvocable && kind !== 'agents' ? [prompt] : [];
  if (kind !== 'commands') {
    const fields = { name, description, argumentHint, tools, model, modelInvocable, userInvocable };
    return [{ kind, id, descriptor: definedFields(fields), operations: ['get', 'read'] }, ...picked];
  }
  const aliases =
    name !== id && commandName.safeParse(name).success && !reservedCommands.includes(name.toLowerCase())
      ? [name]
      : [];
  const descriptor = { description, aliases, acceptsArgs: true, requireAuth: document.inserts.length > 0 };
  return [{ kind, id, descriptor, operations: ['run'] }, ...picked];
}
