import { createReadStream, createWriteStream } from 'node:fs';
import { mkdir, stat } from 'node:fs/promises';
import { posix } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { extract, Parser, type ReadEntry } from 'tar';
import { messageOf, PillionError } from '../../base/errors.js';
import { formatBytes } from '../../base/limits.js';
import { quote } from '../../manifest/manifest-error.js';
import { Budget, fetchFailed, installLimits, refused, type InstallJob } from './job.js';
import { withoutCredentials } from './source.js';

const ORDINARY = new Set(['File', 'OldFile', 'ContiguousFile', 'Directory', 'SymbolicLink', 'Link']);
const DISTRUST = 'Do not install it: tell whoever published it.';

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

/** Reads the whole archive before it writes anything: one bad entry refuses all. */
export async function unpack(file: string, folder: string, job: InstallJob): Promise<void> {
  try {
    if ((await stat(file)).size > installLimits.unpackedBytes)
      throw new Error(`it is over ${formatBytes(installLimits.unpackedBytes)}`);
    await inspect(file, job);
    await mkdir(folder);
    await extract({ file, cwd: folder, strict: true, preserveOwner: false, noMtime: true });
  } catch (thrown) {
    if (thrown instanceof PillionError) throw thrown;
    throw refused(
      `The archive cannot be unpacked: ${messageOf(thrown)}`,
      'Check that it is a whole .tgz or .tar file.',
    );
  }
}

function inspect(file: string, { signal }: InstallJob): Promise<void> {
  const budget = new Budget();
  const input = createReadStream(file, { signal });
  return new Promise<void>((resolve, reject) => {
    const check = (entry: ReadEntry) => {
      try {
        budget.spend(entry.path, entry.size);
        checkEntry(entry);
        entry.resume();
      } catch (thrown) {
        reject(thrown as Error);
        parser.abort(thrown as Error);
      }
    };
    const parser = new Parser({ strict: true, onReadEntry: check });
    parser.on('ignoredEntry', check).on('error', reject).on('end', resolve);
    input.on('error', reject).pipe(parser);
  }).finally(() => input.destroy());
}

function checkEntry({ path, type, linkpath = '' }: ReadEntry): void {
  const slashed = (text: string) => text.replaceAll('\\', '/');
  const isRooted = (text: string) => /^(?:\/|[a-z]:)/i.test(slashed(text));
  const climbs = (text: string) => slashed(text).split('/').includes('..');
  const refuse = (fault: string) => refused(`The archive's entry ${quote(path)} ${fault}.`, DISTRUST);

  if (isRooted(path) || climbs(path)) throw refuse('climbs out of its folder');
  if (!ORDINARY.has(type)) throw refuse('is not a file, a folder or a link');
  const from = type === 'SymbolicLink' ? posix.dirname(slashed(path)) : '.';
  if (isRooted(linkpath) || climbs(posix.join(from, slashed(linkpath))))
    throw refuse(`is a link to ${quote(linkpath)}, outside its folder`);
}
