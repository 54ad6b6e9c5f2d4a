// Errors of the machine that pass. They say nothing about an extension or a file, and are never remembered.
import { closeSync, openSync } from 'node:fs';
import { devNull } from 'node:os';
import { setTimeout as pause } from 'node:timers/promises';

const CODES = new Set(['EMFILE', 'ENFILE', 'EAGAIN', 'ENOMEM', 'ENOSPC', 'EDQUOT', 'EIO', 'ETXTBSY']);
const MOST_CAUSES = 8;
const RETRY_MS = [100, 200, 400, 800];
/** Node opens the files of one `import()` side by side. */
const DESCRIPTORS_FOR_IMPORT = 16;

export const TRANSIENT_HINT =
  'The machine was short of descriptors, processes, memory or disk, or a file was busy. The extension is not at fault: try again.';

/** Whether this error, or one that caused it, is such an error. */
export function isTransient(thrown: unknown): boolean {
  let error = thrown as NodeJS.ErrnoException | undefined;
  for (let depth = 0; error && depth < MOST_CAUSES; depth++, error = error.cause as typeof error)
    if (CODES.has(error.code ?? '')) return true;
  return false;
}

/** For a `catch` that would take any other failure for an answer. */
export function rethrowTransient(thrown: unknown): undefined {
  if (isTransient(thrown)) throw thrown;
}

/** Repeats work while it meets such an error, for 1.5 s of real time. @param errorsIn For work that returns its errors. */
export async function retryTransient<T>(
  work: () => Promise<T>,
  errorsIn: (result: T) => readonly unknown[] = () => [],
): Promise<T> {
  for (const ms of RETRY_MS) {
    try {
      const result = await work();
      if (!errorsIn(result).some(isTransient)) return result;
    } catch (thrown) {
      if (!isTransient(thrown)) throw thrown;
    }
    await pause(ms);
  }
  return work();
}

/** Loads once, at the first use, and again after a failure. Every `import()` of a running host goes through it. */
export function lazy<T>(load: () => Promise<T>): () => Promise<T> {
  let loading: Promise<T> | undefined;
  const attempt = async () => {
    checkDescriptors();
    return load();
  };
  return () =>
    (loading ??= retryTransient(attempt).catch((thrown: unknown) => {
      loading = undefined;
      throw thrown;
    }));
}

/** Node 20 remembers a failed `import()` for good, so none is begun without descriptors to spare. */
function checkDescriptors(): void {
  const opened: number[] = [];
  try {
    while (opened.length < DESCRIPTORS_FOR_IMPORT) opened.push(openSync(devNull, 'r'));
  } catch (thrown) {
    rethrowTransient(thrown);
  } finally {
    for (const descriptor of opened) closeSync(descriptor);
  }
}
