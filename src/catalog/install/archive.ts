import { createReadStream, createWriteStream } from 'node:fs';
import { mkdir, realpath, stat, symlink } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { ReadEntry } from 'tar';
import { messageOf, PillionError } from '../../base/errors.js';
import { formatBytes } from '../../base/limits.js';
import { lazy } from '../../base/transient.js';
import { quote } from '../../manifest/manifest-error.js';
import { PYTHON } from '../../manifest/python-environment.js';
import { ignoreIfGone, isWithin } from '../../storage/paths.js';
import { Budget, fetchFailed, installLimits, refused, type InstallJob } from './job.js';
import { withoutCredentials } from './source.js';

const ORDINARY = new Set(['File', 'OldFile', 'ContiguousFile', 'Directory', 'SymbolicLink', 'Link']);
const DISTRUST = 'Do not install it: tell whoever published it.';

const loadTar = lazy(() => import('tar'));

export async function download(url: string, file: string, { signal }: InstallJob): Promise<void> {
  const { downloadBytes, stepMs } = installLimits;
  const timeout = AbortSignal.timeout(stepMs);
  try {
    const response = await fetch(url, { signal: signal ? AbortSignal.any([signal, timeout]) : timeout });
    const isDowngraded = /^https:/i.test(url) && !response.url.startsWith('https:');
    if (!response.ok || !response.body || isDowngraded) {
      await response.body?.cancel();
      throw new Error(isDowngraded ? 'it redirects to plain http' : `the server answered ${response.status}`);
    }
    const bounded = async function* (chunks: AsyncIterable<Uint8Array>) {
      let bytes = 0;
      for await (const chunk of chunks) {
        if ((bytes += chunk.length) > downloadBytes)
          throw new Error(`it is over ${formatBytes(downloadBytes)}`);
        yield chunk;
      }
    };
    await pipeline(bounded(response.body), createWriteStream(file));
  } catch (thrown) {
    const cause = messageOf((thrown as Error).cause ?? thrown).replaceAll(url, withoutCredentials(url));
    throw fetchFailed(
      `${withoutCredentials(url)} could not be downloaded: ${cause}`,
      'Check the URL and the network.',
    );
  }
}

/**
 * Reads the whole archive before it writes anything: one bad entry refuses all. Resolves to where its links lead,
 * within `folder`, which is a real path.
 */
export async function unpack(file: string, folder: string, job: InstallJob): Promise<string[]> {
  try {
    if ((await stat(file)).size > installLimits.unpackedBytes)
      throw new Error(`it is over ${formatBytes(installLimits.unpackedBytes)}`);
    const { extract } = await loadTar();
    const links = linksIn(await inspect(file, job));
    await mkdir(folder);
    const filter = (_: string, entry: object) => (entry as ReadEntry).type !== 'SymbolicLink';
    await extract({ file, cwd: folder, strict: true, preserveOwner: false, noMtime: true, filter });
    // Links come after every file and folder, so that nothing is written through one. tar refuses a link to a link.
    for (const { path } of links) await mkdir(dirname(join(folder, path)), { recursive: true });
    for (const { path, linkpath } of links) await symlink(linkpath, join(folder, path));
    for (const link of links) {
      const real = await realpath(join(folder, link.path)).catch(ignoreIfGone);
      if (real !== undefined && !isWithin(real, folder)) throw leadsOut(link);
    }
    return links.map(targetOf);
  } catch (thrown) {
    if (thrown instanceof PillionError) throw thrown;
    throw refused(
      `The archive cannot be unpacked: ${messageOf(thrown)}`,
      'Check that it is a whole .tgz or .tar file.',
    );
  }
}

interface Entry {
  readonly path: string;
  readonly type: string;
  readonly linkpath: string;
}

async function inspect(file: string, { signal }: InstallJob): Promise<Entry[]> {
  const { Parser } = await loadTar();
  const budget = new Budget();
  const entries: Entry[] = [];
  const input = createReadStream(file, { signal });
  return new Promise<Entry[]>((resolve, reject) => {
    const check = (entry: ReadEntry) => {
      try {
        budget.spend(entry.path, entry.size);
        entries.push(checked(entry));
        entry.resume();
      } catch (thrown) {
        reject(thrown as Error);
        parser.abort(thrown as Error);
      }
    };
    const parser = new Parser({ strict: true, onReadEntry: check });
    parser
      .on('ignoredEntry', check)
      .on('error', reject)
      .on('end', () => resolve(entries));
    input.on('error', reject).pipe(parser);
  }).finally(() => input.destroy());
}

const slashed = (text: string) => text.replaceAll('\\', '/');
const escapes = (text: string) =>
  /^(?:\/|[a-z]:)/i.test(slashed(text)) || slashed(text).split('/').includes('..');
const refusal = ({ path }: Entry, fault: string) =>
  refused(`The archive's entry ${quote(path)} ${fault}.`, DISTRUST);
const leadsOut = (link: Entry) => refusal(link, `is a link to ${quote(link.linkpath)}, outside its folder`);

function checked({ path, type, linkpath = '' }: ReadEntry): Entry {
  const entry = { path, type, linkpath };
  if (escapes(path)) throw refusal(entry, 'climbs out of its folder');
  if (!ORDINARY.has(type)) throw refusal(entry, 'is not a file, a folder or a link');
  if (type === 'Link' && escapes(posix.normalize(slashed(linkpath)))) throw leadsOut(entry);
  return { ...entry, path: posix.normalize(path) };
}

function targetOf({ path, linkpath }: Entry): string {
  const isRooted = /^(?:\/|[a-z]:)/i.test(slashed(linkpath));
  return isRooted ? linkpath : posix.join(posix.dirname(path), slashed(linkpath), '.').replace(/\/$/, '');
}

/** Without those of a virtual environment to the Python of its author's machine. The install makes them anew. */
function linksIn(entries: readonly Entry[]): Entry[] {
  const paths = new Set(entries.map(({ path }) => path));
  const isInterpreter = ({ path }: Entry) =>
    PYTHON.test(posix.basename(path)) && paths.has(posix.join(path, '../../pyvenv.cfg'));
  const links = entries.filter((entry) => entry.type === 'SymbolicLink' && !isInterpreter(entry));
  const stray = links.find((link) => escapes(targetOf(link)));
  if (stray) throw leadsOut(stray);
  return links;
}
