import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { readManifest } from '../../manifest/read-manifest.js';
import { dialects } from '../../dialects/dialects.js';
import { conformance, type CheckResult } from '../check/conformance.js';
import { checkUnits } from '../check/units.js';
import { Wiretap } from '../check/wiretap.js';
import { exitCodes, type Invocation } from '../command.js';
import { localHost, type HostFlags } from '../local-host.js';
import { print, printJson } from '../terminal.js';

const marks = { passed: ['green', 'pass'], failed: ['red', 'FAIL'], skipped: ['yellow', 'skip'] } as const;

export async function run({
  args: [path = '.'],
  flags,
  signal,
}: Invocation<HostFlags & { models: boolean }>): Promise<number> {
  const { descriptor: extension, format } = await readManifest(path, dialects, {
    workspaceRoot: resolve(flags.workspace ?? '.'),
  });
  const wiretaps = new Map((extension.units ?? [extension]).map(({ id }) => [id, new Wiretap()]));
  const wiretap = wiretaps.get(extension.id) ?? new Wiretap();
  const checks: CheckResult[] = [];
  // The samples must not make its hooks write to the current folder.
  const mayWrite =
    format.capabilities?.includes('artifacts.write') ||
    extension.capabilities.some(({ name }) => name === 'workspace');
  // Its own home, so that the checks leave no state behind.
  const home = await mkdtemp(join(tmpdir(), 'pillion-check-'));
  try {
    const entry = {
      path,
      ...(!extension.units && { required: true }),
      restart: { policy: 'on-reload' },
    } as const;
    const {
      host,
      hooks,
      kinds,
      samples = {},
    } = await localHost([entry], flags, signal, {
      home,
      launcher: (spec) => (wiretaps.get(spec.id) ?? wiretap).launcher(spec),
      ...(mayWrite && { workspaceRoot: flags.workspace ?? home }),
    });
    try {
      const results = extension.units
        ? checkUnits(host, extension.units, kinds, wiretaps)
        : conformance({ host, extension, hooks, kinds, samples, wiretap, streamsModels: flags.models });
      for await (const result of results) {
        signal.throwIfAborted();
        checks.push(result);
        if (!flags.json) printResult(result);
      }
    } finally {
      await host.stop();
    }
  } finally {
    await rm(home, { recursive: true, force: true });
  }

  const failed = checks.filter(({ status }) => status === 'failed').length;
  if (flags.json) printJson({ id: extension.id, ok: failed === 0, checks });
  else
    print(
      `\n"${extension.id}": ${checks.filter(({ status }) => status === 'passed').length} passed, ${failed} failed.`,
    );
  return failed === 0 ? exitCodes.ok : exitCodes.failed;
}

function printResult({ name, status, detail, error }: CheckResult): void {
  print(marks[status], `  ${name}`, ['dim', detail ? `  ${detail}` : '']);
  if (error) print(`      ${error.message.replaceAll('\n', '\n      ')}\n`, ['dim', `      ${error.hint}`]);
}
