import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { request, type IncomingMessage } from 'node:http';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { filter, firstValueFrom, ReplaySubject } from 'rxjs';
import { onTestFinished } from 'vitest';
import { WebSocket, type ClientOptions } from 'ws';
import type { HostEvent } from '../../src/entries/index.js';
import { inspect, record, type InspectOptions, type RecordOptions } from '../../src/entries/inspect.js';
import type { HostEventOf, RecordOf, ServerMessage, TraceRecord } from '../../visualize/records.js';
import { emptyLifecycle, foldLifecycle } from '../../visualize/state.js';
import { scratch } from '../support/extensions.js';

type AnyHost = Parameters<typeof inspect>[0];

export const lacksIpv6 = !Object.values(networkInterfaces()).some((its) =>
  its?.some((it) => it.address === '::1'),
);

export async function inspected(host: AnyHost, options: InspectOptions = {}) {
  const pageFolder = scratch();
  writeFileSync(join(pageFolder, 'index.html'), '<!doctype html>');
  writeFileSync(join(pageFolder, 'page.js'), '// script');
  const inspector = await inspect(host, { pageFolder, ...options });
  onTestFinished(() => inspector.close());
  return inspector;
}

export function recorded(host: AnyHost, options?: RecordOptions) {
  const recording = record(host, options);
  onTestFinished(() => recording.close());
  return recording;
}

/** Does on the socket what the page does. It rejects if the server refuses the socket. */
export async function connect(url: string, options?: ClientOptions) {
  const socket = new WebSocket(new URL('socket', url), options);
  const messages$ = new ReplaySubject<ServerMessage>();
  const records$ = new ReplaySubject<TraceRecord>();
  const records: TraceRecord[] = [];
  socket.on('message', (data: Buffer) => {
    const message: ServerMessage = JSON.parse(data.toString());
    for (const it of message.type === 'records' ? message.records : []) {
      records.push(it);
      records$.next(it);
    }
    messages$.next(message);
  });
  const closed = new Promise<number>((resolve) => socket.on('close', resolve));
  await once(socket, 'open');
  onTestFinished(() => socket.terminate());

  let lastId = 0;
  return {
    socket,
    records,
    closed,
    hello: await firstValueFrom(messages$),
    /** The first such record, past or future. */
    seen: <Type extends TraceRecord['type']>(
      type: Type,
      test: (it: RecordOf<Type>) => unknown = () => true,
    ) =>
      firstValueFrom(
        records$.pipe(filter((it): it is RecordOf<Type> => it.type === type && !!test(it as RecordOf<Type>))),
      ),
    command(command: object) {
      const id = ++lastId;
      socket.send(JSON.stringify({ id, ...command }));
      return firstValueFrom(messages$.pipe(filter((it) => it.type === 'result' && it.id === id)));
    },
  };
}

/** Unlike `fetch`, it sends any `Host` header, and the path as it is given. */
export async function get(
  url: string,
  options: { path?: string; method?: string; headers?: Record<string, string> } = {},
) {
  const [response] = (await once(request(url, { agent: false, ...options }).end(), 'response')) as [
    IncomingMessage,
  ];
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

export const stateOf = (records: readonly TraceRecord[]) => records.reduce(foldLifecycle, emptyLifecycle);

export const ofType = <Type extends TraceRecord['type']>(records: readonly TraceRecord[], type: Type) =>
  records.filter((it): it is RecordOf<Type> => it.type === type);

export const eventsOf = <Type extends HostEvent['type']>(records: readonly TraceRecord[], type: Type) =>
  ofType(records, 'host').flatMap(({ event }) => (event.type === type ? [event as HostEventOf<Type>] : []));

/** Each machine's state, by its name. */
export const chartsOf = (records: readonly TraceRecord[]) =>
  Object.fromEntries(
    Object.values(stateOf(records).actors).map(({ name, snapshot }) => [name, snapshot.value]),
  );
