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
  const units = extension.units ?? [extension];
  /** The folder's own process, which speaks a protocol with hooks. */
  const sidecar = extension.inProcess
    ? units.find(({ id, runtime }) => runtime && id === extension.id)
    : extension;
  const wiretaps = new Map(units.map(({ id }) => [id, new Wiretap()]));
  const wiretap = wiretaps.get(extension.id) ?? new Wiretap();
  const checks: CheckResult[] = [];
  let hasStarted = false;
  // The samples must not make its hooks write to the current folder.
  const mayWrite =
    format.capabilities?.includes('artifacts.write') ||
    extension.capabilities.some(({ name }) => name === 'workspace');
  // Its own home, so that the checks leave no state behind.
  const home = await mkdtemp(join(tmpdir(), 'pillion-check-'));
  try {
    const entry = {
      path,
      ...(sidecar && units.length === 1 && { required: true }),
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
      const results = !sidecar
        ? checkUnits(host, units, kinds, wiretaps)
        : conformance({
            host,
            extension: sidecar,
            hooks,
            kinds,
            samples,
            wiretap,
            streamsModels: flags.models,
          });
      for await (const result of results) {
        signal.throwIfAborted();
        checks.push(result);
        hasStarted ||= host.snapshot().generation > 0;
        if (!flags.json) printResult(result);
      }
    } finally {
      await host.stop();
    }
  } finally {
    await rm(home, { recursive: true, force: true });
  }

  const failed = checks.filter(({ status }) => status === 'failed').length;
  const { id, skipped, broken = [] } = extension;
  const isWhole = !skipped?.length && broken.length + failed === 0;
  const runs = skipped && (!hasStarted ? 'not at all' : isWhole ? 'fully' : 'in part');
  const warnings = skipped && extension.warnings?.filter((it) => !skipped.some((part) => it.endsWith(part)));
  if (flags.json)
    printJson({ id, ok: failed === 0, runs, skipped, broken: extension.broken, warnings, checks });
  else {
    for (const part of skipped ?? []) printResult({ name: part, status: 'skipped' });
    for (const warning of warnings ?? [])
      if (!broken.includes(warning)) print(['yellow', 'warn'], `  ${warning}`);
    print(
      `\n"${id}": ${checks.filter(({ status }) => status === 'passed').length} passed, ${failed} failed.`,
    );
    if (runs) print(`"${id}" runs ${runs}.`);
    for (const part of broken) print(`  ${part}`);
  }
  return failed === 0 ? exitCodes.ok : exitCodes.failed;
}

function printResult({ name, status, detail, error }: CheckResult): void {
  print(marks[status], `  ${name}`, ['dim', detail ? `  ${detail}` : '']);
  if (error) print(`      ${error.message.replaceAll('\n', '\n      ')}\n`, ['dim', `      ${error.hint}`]);
}
