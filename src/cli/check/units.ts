import { PillionError, type ErrorJson } from '../../base/errors.js';
import type { Kinds } from '../../contract/kind.js';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import { startAll, type LocalHost } from '../local-host.js';
import type { CheckResult } from './conformance.js';
import { PATIENCE_MS, type Wiretap } from './wiretap.js';

/** The checks for a path with several extensions, such as the servers of an MCP config file. None is invoked. */
export async function* checkUnits(
  host: LocalHost,
  units: readonly ExtensionDescriptor[],
  kinds: Kinds,
  wiretaps: ReadonlyMap<string, Wiretap>,
): AsyncGenerator<CheckResult> {
  const violation = (extension: string, message: string, hint = '') =>
    new PillionError('PROTOCOL_VIOLATION', { extension, message, hint }).toJSON();
  const faults: ErrorJson[] = [];
  host.events$.subscribe((event) => {
    // Which tools a hook's matcher fits is for the real host to say.
    if (event.type === 'warning' && event.error.code !== 'UNKNOWN_CONTRIBUTION') faults.push(event.error);
    if (event.type === 'log' && event.source === 'stdout')
      faults.push(violation(event.extension, `It printed on stdout: ${event.message}`, event.hint));
  });
  const failures = await startAll(host).catch((error: PillionError) => [error.toJSON()]);
  // Those that failed after the start had ceased to wait for them.
  for (const { id, state, error } of host.snapshot().extensions)
    if (state === 'stopped' && error && failures.every(({ extension }) => extension !== id))
      failures.push(error);
  for (const error of failures) yield resultOf(`${error.extension}: handshake`, error);
  if (host.snapshot().generation === 0) return;

  const started = units.filter(({ id }) => failures.every(({ extension }) => extension !== id));
  const listed = Object.keys(kinds).flatMap((kind) => host.list(kind).map((it) => ({ ...it, kind })));
  for (const { id } of started) {
    const offered = listed.filter(({ extension }) => extension === id).map((it) => `${it.kind}/${it.id}`);
    const fault = faults.find(({ extension }) => extension === id);
    yield { ...resultOf(`${id}: handshake and lists`, fault), detail: offered.join(', ') || 'none' };
  }
  for (const { id } of started.filter(({ runtime }) => runtime)) {
    const wiretap = wiretaps.get(id)!;
    wiretap.closeStdin();
    const message = `It still ran ${PATIENCE_MS} ms after its stdin closed.`;
    const stayed = violation(id, message, 'Exit at the end of stdin: the host is gone.');
    yield resultOf(`${id}: exit when stdin closes`, (await wiretap.exit()) ? undefined : stayed);
  }
}

function resultOf(name: string, error: ErrorJson | undefined): CheckResult {
  return error ? { name, status: 'failed', error } : { name, status: 'passed' };
}
