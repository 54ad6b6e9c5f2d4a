import { lastValueFrom, count, take } from 'rxjs';
import { pillionCommand } from '../../base/pillion-command.js';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import type { HookPoints } from '../../contract/hook-point.js';
import type { Kinds } from '../../contract/kind.js';
import { standardHooks } from '../../contract/standard-hooks.js';
import { notificationFrame } from '../../protocol/rpc/envelope.js';
import { PillionError, type ErrorJson } from '../../base/errors.js';
import { plainText } from '../../base/plain-text.js';
import { transportCodes } from '../../protocol/rpc/wire-errors.js';
import { isHeard, type LocalHost } from '../local-host.js';
import { enlarged, sampleRequest, standardSamples } from './samples.js';
import { PATIENCE_MS, type Wiretap } from './wiretap.js';

export interface CheckResult {
  readonly name: string;
  readonly status: 'passed' | 'failed' | 'skipped';
  readonly detail?: string;
  readonly error?: ErrorJson;
}

export interface Subject {
  readonly host: LocalHost;
  readonly extension: ExtensionDescriptor;
  readonly hooks: HookPoints;
  readonly kinds: Kinds;
  readonly samples: Readonly<Record<string, unknown>>;
  readonly wiretap: Wiretap;
  readonly streamsModels: boolean;
}

const CALLS_AT_ONCE = 8;
const STREAM_LIMIT_MS = 60_000;

/** Runs the checks one after another. After one that ends the process, the next gets a new one. */
export async function* conformance(subject: Subject): AsyncGenerator<CheckResult> {
  const { host, extension, wiretap } = subject;
  const fault = (message: string, hint: string) =>
    new PillionError('PROTOCOL_VIOLATION', { extension: extension.id, message, hint });

  // What a host would only warn of fails the check during which it happens.
  let faults: ErrorJson[] = [];
  host.events$.subscribe((event) => {
    if (event.type === 'warning') faults.push(event.error);
    if (event.type === 'log' && event.source === 'stdout')
      faults.push(fault(`It printed on stdout: ${event.message}`, event.hint ?? '').toJSON());
    if (event.type === 'sidecar.state' && event.error && event.state === 'stopped') faults.push(event.error);
  });
  const isUp = () => host.snapshot().extensions[0]?.state === 'ready';

  async function check(name: string, attempt: () => Promise<string | void>): Promise<CheckResult> {
    try {
      if (host.snapshot().generation > 0 && !isUp())
        await host.reload({ force: true }).then(() => (faults = []));
      const detail = await attempt();
      const [error] = faults;
      return error
        ? { name, status: 'failed', error }
        : { name, status: 'passed', ...(detail && { detail }) };
    } catch (error) {
      if (!(error instanceof PillionError) || error.code === 'HOST_STOPPED') throw error;
      return { name, status: 'failed', error: error.toJSON() };
    } finally {
      faults = [];
    }
  }

  yield await check('handshake', async () => {
    await host.start();
    if (!extension.runtime)
      throw fault(
        'Its manifest has no runtime, so there is nothing to check.',
        `Use \`${pillionCommand('doctor')}\` for static checks.`,
      );
  });
  if (host.snapshot().generation === 0 || !extension.runtime) return;
  // Now, since a sidecar that a check has ended lists none.
  const models = host.list('models').map(({ ref }) => ref);

  if (extension.contributes) yield await check('contributions', async () => checkContributions(subject));

  // Early, because the checks after it wait for the sidecar with the same request.
  yield await check('unknown methods', async () => {
    wiretap.write(notificationFrame('check/unknown', '{}'));
    const answer = await wiretap.ask('check/unknown');
    if (typeof answer === 'object' && answer.code === transportCodes.methodNotFound) return;
    if (!(await wiretap.catchUp())) await stopped(host);
    const what =
      answer === undefined
        ? `no answer: it ended, or took over ${PATIENCE_MS} ms`
        : answer === 'result'
          ? 'a result'
          : `the code ${answer.code}`;
    throw fault(
      `A request for an unknown method got ${what}.`,
      'Ignore an unknown notification, and answer an unknown request with the error code -32601.',
    );
  });

  const checkAlive: Check = (name, attempt) =>
    check(name, async () => {
      const detail = await attempt();
      if (!(await wiretap.catchUp())) await stopped(host);
      return detail;
    });
  yield* checkHookPoints(subject, checkAlive);
  yield* checkModels(subject, models, checkAlive);

  yield await check('exit when stdin closes', async () => {
    wiretap.closeStdin();
    const exit = await wiretap.exit();
    if (!exit)
      throw fault(
        `It still ran ${PATIENCE_MS} ms after its stdin closed.`,
        'Exit at the end of stdin: the host is gone.',
      );
    await stopped(host);
    faults = [];
  });
  if (isUp()) await host.reload({ force: true });

  yield await check('shutdown', async () => {
    await host.stop();
    const { code, signal } = (await wiretap.exit()) ?? {};
    const hint =
      'Answer the request with { "accepted": true } ({ "acknowledged": true } in the Productize format), then exit with code 0, at the latest when stdin closes.';
    if (wiretap.signals.length > 0) throw fault(`It had to be sent ${wiretap.signals.join(' and ')}.`, hint);
    if (!wiretap.answeredShutdown) throw fault('It did not answer the request to shut down.', hint);
    if (code !== 0) throw fault(`It ended with ${signal ?? `code ${code}`}.`, hint);
  });
}

type Check = (name: string, attempt: () => Promise<string | void>) => Promise<CheckResult>;

/** None is invoked: a tool may do anything. */
function checkContributions({ host, extension, kinds }: Subject): string {
  const offered = Object.keys(kinds).flatMap((kind) => host.list(kind).map(({ id }) => `${kind}/${id}`));
  for (const { name: kind, ids, where } of extension.contributes ?? []) {
    const missing = ids === 'any' ? undefined : ids.find((id) => !offered.includes(`${kind}/${id}`));
    if (missing === undefined || !Object.hasOwn(kinds, kind)) continue;
    throw new PillionError('UNKNOWN_CONTRIBUTION', {
      extension: extension.id,
      message: plainText(`${where}: "${missing}" is declared, but is not on offer.`),
      hint: 'Register it, or take it out of the manifest.',
    });
  }
  return offered.join(', ') || 'none';
}

async function* checkHookPoints(
  { host, extension, hooks, samples }: Subject,
  check: Check,
): AsyncGenerator<CheckResult> {
  const slots = extension.slots.map(({ name }) => name);
  const points = Object.entries(hooks).filter(([name]) => isHeard(host, name));
  const asked: [name: string, payload: unknown][] = [];
  for (const [name, point] of points) {
    const isStandard = point === standardHooks[name as keyof typeof standardHooks];
    const payload =
      samples[name] ?? (isStandard ? standardSamples[name as keyof typeof standardSamples] : undefined);
    if (payload === undefined) {
      yield { name, status: 'skipped', detail: 'the contract exports no payload for it in `samples`' };
      continue;
    }
    const isAsked = point.decisions.length > 0 && (point.chain || slots.includes(point.slot ?? ''));
    const result = await check(name, async () => {
      const { outcome } = await host.intercept(name, payload);
      await host.flush();
      return isAsked ? outcome : 'observed';
    });
    if (isAsked && result.status === 'passed') asked.push([name, payload]);
    yield result;
  }

  const [first] = asked;
  if (!first) return;
  yield await check(`${CALLS_AT_ONCE} calls at once`, async () => {
    const calls = Array.from({ length: CALLS_AT_ONCE }, () => host.intercept(...first));
    await Promise.allSettled(calls);
    await Promise.all(calls);
  });
  const [name, large] =
    asked
      .map(([point, payload]) => [point, point in standardSamples ? enlarged(payload) : undefined] as const)
      .find(([, it]) => it) ?? [];
  if (name !== undefined)
    yield await check(
      'a payload of 340 KB',
      async () => `${name}: ${(await host.intercept(name, large)).outcome}`,
    );
}

async function* checkModels(
  { host, extension, wiretap, streamsModels }: Subject,
  models: readonly string[],
  check: Check,
): AsyncGenerator<CheckResult> {
  for (const ref of models) {
    if (!streamsModels) {
      yield { name: ref, status: 'skipped', detail: '--no-models' };
      continue;
    }
    const stream = () => host.stream(ref, sampleRequest, { signal: AbortSignal.timeout(STREAM_LIMIT_MS) });
    yield await check(ref, async () => {
      if (!(await wiretap.answersCancel(() => lastValueFrom(stream().pipe(take(1), count()))))) {
        throw new PillionError('PROTOCOL_VIOLATION', {
          extension: extension.id,
          message: `It did not accept a cancel within ${PATIENCE_MS} ms.`,
          hint: 'Stop the stream at extension/provider/stream/cancel, and answer with { "cancelled": true }.',
        });
      }
      return `a cancelled stream, then ${await lastValueFrom(stream().pipe(count()))} chunks`;
    });
  }
}

function stopped(host: LocalHost): Promise<void> {
  return new Promise((resolve) => {
    const look = () => (host.snapshot().extensions[0]?.state ?? 'stopped') === 'stopped' && resolve();
    host.events$.subscribe({ next: look, complete: resolve });
    look();
  });
}
