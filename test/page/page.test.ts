import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createActor, createMachine } from 'xstate';
import { inspect, inspectTrace, parseTrace, record } from '../../src/entries/inspect.js';
import { lacksIpv6 } from '../inspect/support.js';
import { appends, onInput, scratch, sdkExtension } from '../support/extensions.js';
import { collect, startedHost } from '../support/hosts.js';
import {
  button,
  eventually,
  inspectInBrowser,
  isSkipped,
  lastNotice,
  litStates,
  openPage,
  openPanel,
  region,
  textOf,
} from './browser.js';

const tagger = () => sdkExtension('tagger', appends('!'), { runtime: onInput });

test.skipIf(isSkipped)(
  'a reload, a rollback and a crash are watched, explained and scrubbed through',
  async () => {
    const extension = tagger();
    const { host, status } = await startedHost([extension]);
    const { page } = await inspectInBrowser(host);
    const [active, draining] = [region(page, 'Active'), region(page, 'Draining')];
    const firstPid = status('tagger').pid;
    await eventually(() => litStates(page)).toEqual(['reload.idle']);
    await eventually(() => textOf(active)).toContain(`tagger@1 ready pid ${firstPid}`);

    const pin = host.pin({ scope: 'alice' });
    extension.edit(appends('?'));
    await button(page, 'Reload').click();
    await eventually(() => textOf(active)).toMatch(/Generation 2.*tagger@2 ready/);
    await eventually(() => textOf(draining)).toMatch(
      /Generation 1.*Held by 1 pin in alice tagger@1 superseded/,
    );
    await eventually(() => lastNotice(page)).toBe('Generation 2 is active.');
    await eventually(() => page.locator('.label.taken').allTextContents()).toEqual(['cutover.done']);
    pin.release();
    await eventually(() => textOf(draining)).toContain('No old work is left');
    await host.intercept('input.receive', { text: 'later' });

    process.kill(status('tagger').pid!, 'SIGKILL');
    await eventually(() => textOf(active)).toMatch(/tagger@2 ready pid \d+ · 1 restart/);
    extension.edit(appends('?'), 'throw new Error("a bad edit");');
    await host.reload();

    await button(page, /^Rollback to generation 2/).click();
    await eventually(() => textOf(page.getByRole('dialog'))).toContain('Error: a bad edit');
    await eventually(() => litStates(page)).toEqual(['reload.idle']);

    await button(page, /^tagger@2 restarting/).click();
    await eventually(() => textOf(page.getByRole('dialog'))).toContain('SIGKILL');
    await eventually(() => litStates(page)).toContain('sidecar.degraded.restarting');
    await eventually(() => page.locator('.line.taken').allTextContents()).toEqual([
      'process.lost [mayRestart]',
    ]);
    await eventually(() => button(page, 'Restart tagger').isDisabled()).toBe(true);

    await button(page, /^Cutover to generation 2/).click();
    await eventually(() => textOf(page.getByRole('dialog'))).toContain('A reload was asked for');
    await active.getByRole('button', { name: 'tagger@2' }).click();
    await eventually(() => litStates(page)).toEqual(['sidecar.ready']);
    await button(page, 'reload').click();
    await eventually(() => litStates(page)).toEqual(['reload.idle']);
    for (let left = 40; left > 0 && !(await textOf(page.locator('.caption'))).startsWith('staging'); left--) {
      await button(page, 'Previous transition').click();
    }
    await eventually(() => textOf(region(page, 'Staging'))).toContain('tagger@2');
    await eventually(() => textOf(active)).toContain(`tagger@1 ready pid ${firstPid}`);
    const calls = await openPanel(page, 'Calls');
    await eventually(() => textOf(calls)).toContain('No call is recorded');

    const axis = (await page.getByRole('slider').boundingBox())!;
    await page.mouse.move(axis.x + 2, axis.y + 9);
    await page.mouse.down();
    await page.mouse.move(axis.x + axis.width + 9, axis.y + 9, { steps: 4 });
    await page.mouse.up();
    await eventually(() => textOf(calls)).toMatch(/input\.receive.*No payload was captured/);

    extension.edit(appends('?'));
    await button(page, 'Go live').click();
    await openPanel(page, 'Generations');
    await button(page, 'Restart tagger').click();
    await eventually(() => textOf(active)).toMatch(/Generation 3.*tagger@4 ready/);
  },
);

test.skipIf(isSkipped)('calls, streams, logs and surfaces are shown, with hostile text as text', async () => {
  const hostile = '<img src=//example.invalid/x onerror=alert(1)> **[a](javascript:alert(1))** </script>';
  const text = JSON.stringify(hostile);
  const failing = sdkExtension(
    'failing',
    `intercept: { 'input.receive': () => { throw new Error(${text}); } }`,
    { runtime: onInput },
  );
  const showing = sdkExtension(
    'showing',
    `intercept: { async 'input.receive'(payload, { ui }) {
       console.error(${text});
       await ui.status('state', { label: ${text}, detail: 'w'.repeat(900) });
       await ui.card('card', { title: ${text}, markdown: ${text}, actions: [{ actionId: 'wave', label: 'Wave' }] });
       await ui.form('form', { message: ${text}, fields: [
         { key: 'name', kind: 'input', label: 'Name', required: true },
         { key: 'level', kind: 'select', label: 'Level', options: ['low', ${text}] },
         { key: 'parts', kind: 'multiselect', label: 'Parts', options: ['one', 'two'], default: ['two'] },
         { key: 'sure', kind: 'confirm', label: 'Sure' },
         { key: 'spare', kind: 'select', label: 'Spare', options: ['unused'] } ] });
       return { decision: 'replace', replacement: { text: ${text} } };
     } },
     tools: { shout: { description: ${text}, input: { type: 'object' }, run: () => 'HEY' } },
     actions: { wave: (_, ctx) => 'waved at ' + ctx.scope },
     forms: { form: async (values, { ui }) => void (await ui.card('got', { text: JSON.stringify(values) })) },
     providers: { 'fake/echo': { async *stream() { yield { type: 'text', text: 'a' }; throw new Error(${text}); } } }`,
    {
      runtime: { ...onInput, capabilities: ['ui', 'providers'] },
      top: { contributes: { tools: ['shout'] } },
    },
  );
  const { host } = await startedHost([failing, showing]);
  const { page } = await inspectInBrowser(host, { payloads: true });
  await host.intercept('input.receive', { text: 'hi' }, { scope: 'alice' });
  await collect(host.stream('plugin/showing/fake/echo', { messages: [] })).catch(() => {});

  for (const name of ['Contributions', 'Calls', 'Streams', 'Logs', 'Surfaces']) {
    const panel = await openPanel(page, name);
    await eventually(() => textOf(panel)).toContain(hostile);
    expect(await panel.locator('img, a, script, strong').count()).toBe(0);
    expect(
      await panel
        .locator('.scroller')
        .last()
        .evaluate((it) => it.scrollWidth - it.clientWidth),
    ).toBe(0);
  }

  await button(page, 'Wave').click();
  await eventually(() => lastNotice(page)).toBe('showing: waved at alice');
  await page.getByLabel('Name').fill('Ada');
  await page.getByLabel('Level').selectOption(hostile);
  await page.getByLabel('one', { exact: true }).check();
  await page.getByLabel('Sure').check();
  await page.getByLabel('Name').press('Enter');
  const got = await page.getByRole('article', { name: 'showing:got' }).locator('p.text').last().innerText();
  expect(JSON.parse(got)).toEqual({ name: 'Ada', level: hostile, parts: ['one', 'two'], sure: true });
  await eventually(() => button(page, 'Submit').count()).toBe(0);

  await host.invoke('tools', 'shout', {});
  const contributions = await openPanel(page, 'Contributions');
  await eventually(() => textOf(contributions)).toMatch(/tools shout <img.* showing completed [\d.]+ m?s/);

  await openPanel(page, 'Calls');
  await page.getByLabel('Outcome').selectOption('Changed');
  await eventually(() => textOf(region(page, 'Waterfall'))).toMatch(
    /failing [\d.]+ m?s skipped EXTENSION_ERROR.* showing [\d.]+ m?s replace − text: "hi" \+ text: "<img/,
  );
  expect(await textOf(page.getByRole('listbox'))).toContain('input.receive changed');

  await page.setViewportSize({ width: 390, height: 700 });
  const overflowing = page.locator('.top, .bar:not(.tabs), .calls li, .calls .text, .step');
  await eventually(() =>
    overflowing.evaluateAll((all) =>
      all.filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.className),
    ),
  ).toEqual([]);

  const streams = await openPanel(page, 'Streams');
  await eventually(() => textOf(streams)).toMatch(/plugin\/showing\/fake\/echo failed 1 1 /);
  await openPanel(page, 'Logs');
  await page.getByLabel('Extension', { exact: true }).selectOption('showing');
  await eventually(() => textOf(page.getByRole('list', { name: 'Log lines' }))).not.toContain('failing');

  await host.stop();
  await openPanel(page, 'Contributions');
  await eventually(() => textOf(contributions)).not.toContain('shout');
});

test.skipIf(isSkipped)("a read-only page works by keyboard, and draws a host's own actor", async () => {
  const { host } = await startedHost([tagger()]);
  const { page, inspector } = await inspectInBrowser(host, { readOnly: true });
  const door = createActor(
    createMachine({ id: 'door', initial: 'shut', states: { shut: { on: { push: 'open' } }, open: {} } }),
  ).start();
  inspector.addActor(door, 'door');
  await eventually(() => page.getByLabel('Machine').textContent()).toContain('door');
  await eventually(() => litStates(page)).toEqual(['reload.idle']);
  expect(await button(page, /^(Reload|Restart)/).count()).toBe(0);

  async function tabTo(target) {
    for (let left = 40; left > 0 && !(await target.evaluate((it) => it.matches(':focus'))); left--) {
      await page.keyboard.press('Tab');
    }
    expect(await target.evaluate((it) => it.matches(':focus') && getComputedStyle(it).outlineStyle)).toBe(
      'solid',
    );
  }

  await tabTo(button(page, 'Dark theme'));
  await page.keyboard.press('Enter');
  await eventually(() => page.evaluate('getComputedStyle(document.body).colorScheme')).toBe('dark');

  await tabTo(page.getByLabel('Machine'));
  await page.keyboard.press('End');
  await eventually(() => litStates(page)).toEqual(['door.shut']);
  door.send({ type: 'push' });
  await eventually(() => litStates(page)).toEqual(['door.open']);

  await tabTo(page.getByRole('application'));
  const state = () => page.locator('.state.active').boundingBox();
  const before = (await state())!;
  await page.keyboard.press('ArrowLeft');
  await eventually(async () => (await state())!.x).toBeCloseTo(before.x + 60, 0);
  await page.keyboard.press('+');
  await eventually(async () => (await state())!.width).toBeCloseTo(before.width * 1.25, 0);

  await tabTo(page.getByRole('tab', { name: 'Generations' }));
  await page.keyboard.press('ArrowLeft');
  await eventually(() => textOf(page.getByRole('tab', { selected: true }))).toBe('Debugger');

  await tabTo(page.getByRole('slider'));
  await page.keyboard.press('ArrowLeft');
  await page.keyboard.press('Home');
  await eventually(() => litStates(page)).toEqual(['reload.idle']);
  await page.keyboard.press('End');
  await eventually(() => litStates(page)).toEqual(['door.open']);

  await host.reload({ force: true });
  const cutover = button(page, /^Cutover to generation 2/);
  await cutover.waitFor();
  await tabTo(button(page, 'reload'));
  await page.keyboard.press('End');
  await page.keyboard.press('Enter');
  await page.getByRole('dialog').press('Escape');
  await eventually(() => page.getByRole('dialog').count()).toBe(0);
  await eventually(() => cutover.evaluate((it) => it.matches(':focus'))).toBe(true);
});

test.skipIf(isSkipped)(
  'the page says when the host has gone, saves what it has, and reconnects',
  async () => {
    const { host } = await startedHost([tagger()]);
    const inspector = await inspect(host);
    onTestFinished(() => inspector.close());
    const line = await breakableLine(inspector.url);
    const page = await openPage(line.url);
    const alert = () => textOf(page.getByRole('alert'));
    await host.intercept('input.receive', { text: 'once' });
    const calls = (await openPanel(page, 'Calls')).getByRole('listbox').getByRole('option');
    await eventually(() => calls.count()).toBe(1);
    await eventually(() => litStates(page)).toEqual(['reload.idle']);

    line.cut();
    await eventually(alert).toContain('The host has gone');
    await eventually(() => button(page, 'Reload').isDisabled()).toBe(true);
    const saved = parseTrace(await save(page));
    expect(saved.problems).toEqual([]);
    expect(saved.records.map((it) => (it.type === 'host' ? it.event.type : it.type))).toEqual(
      expect.arrayContaining(['chart', 'keyframe', 'intercept.finished', 'call']),
    );

    await host.intercept('input.receive', { text: 'meanwhile' });
    line.mend();
    await eventually(() => calls.count()).toBe(2);
    await eventually(() => alert()).toBe('');

    await host.stop();
    await eventually(alert).toContain('The host has stopped');
    await eventually(() => litStates(page)).toEqual(['reload.stopped']);
    expect(parseTrace(await save(page)).records.at(-1)).toMatchObject({ type: 'end' });
  },
);

test.skipIf(isSkipped)('a trace opens with no host: whole, cut off, damaged or foreign', async () => {
  const { host } = await startedHost([tagger()]);
  const recording = record(host);
  await host.reload({ force: true });
  await host.intercept('input.receive', { text: 'hi' });
  const path = join(scratch(), 'whole.ndjson');
  await recording.saveTrace(path);
  await recording.close();
  await host.stop();

  const viewer = await inspectTrace(path);
  onTestFinished(() => viewer.close());
  const page = await openPage(viewer.url);
  await eventually(() => textOf(region(page, 'Active'))).toContain('Generation 2');
  expect(await button(page, 'Reload').count()).toBe(0);

  const whole = readFileSync(path, 'utf8');
  const open = (name: string, text: string) =>
    page.locator('[type=file]').setInputFiles({ name, mimeType: 'text/plain', buffer: Buffer.from(text) });

  await open('notes.txt', 'milk\neggs\n');
  await eventually(() => lastNotice(page)).toMatch(/^notes.txt cannot be opened.*not a Pillion trace/);
  await eventually(() => textOf(region(page, 'Active'))).toContain('Generation 2');

  await open('cut.ndjson', whole.slice(0, whole.indexOf('generation.active')));
  await eventually(() => textOf(page.getByRole('alert'))).toContain('cut off');
  await eventually(() => textOf(region(page, 'Active'))).toContain('Generation 1');
  await eventually(() => textOf(region(page, 'Staging'))).toContain('tagger@2');

  const at = Date.now();
  const event = { type: 'ui.publish', at, kind: 'card', key: 'a:b', extension: 'a', payload: { fields: 7 } };
  const damaged = whole.replace('"targets":["reload.planning"]', '"targets":["nowhere"]');
  await open('damaged.ndjson', `${damaged}${JSON.stringify({ type: 'host', seq: 1e9, at, event })}\n`);
  await eventually(() => textOf(page.getByRole('alert'))).toContain('could not be read');
  await eventually(() => textOf(region(page, 'State chart'))).toContain('cannot be laid out');
  const calls = await openPanel(page, 'Calls');
  await eventually(() => textOf(calls)).toContain('input.receive');
});

test.skipIf(isSkipped)(
  'what is under way is shown: a stream with its rate, and a start with its pid',
  async () => {
    const members = `providers: { 'fake/echo': { async *stream() { yield { type: 'text', text: 'a' }; await new Promise(() => {}); } } }`;
    const model = sdkExtension('model', members, { runtime: { capabilities: ['providers'] } });
    const { host, next } = await startedHost([model], {
      timeouts: { startMs: 600_000, streamIdleMs: 600_000 },
    });
    // Where there is IPv6, this also shows that the page and its policy work at such an address.
    const { page } = await inspectInBrowser(host, { address: lacksIpv6 ? '127.0.0.1' : '::1' });
    const reader = host.stream('plugin/model/fake/echo', { messages: [] }).subscribe({ error() {} });
    onTestFinished(() => reader.unsubscribe());

    model.edit(members, 'await new Promise(() => setInterval(() => {}, 1e6));');
    const spawned = next('sidecar.spawned');
    host.reload().catch(() => {});
    const { pid } = await spawned;
    await eventually(() => textOf(region(page, 'Staging'))).toContain(`model@2 initializing pid ${pid}`);
    const streams = await openPanel(page, 'Streams');
    await eventually(() => textOf(streams)).toMatch(
      /1 open plugin\/model\/fake\/echo streaming 1 1 [\d.]+ \w+ [\d.,]+$/,
    );
  },
);

async function save(page) {
  const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Save trace').click()]);
  return readFileSync(await download.path(), 'utf8');
}

/** A relay to the inspector. While it is cut, new connections wait. */
async function breakableLine(target: string) {
  const url = new URL(target);
  const port = Number(url.port);
  const sockets = new Set<Socket>();
  let mended = Promise.resolve();
  let mend = () => {};
  const keep = (socket: Socket) => (sockets.add(socket), socket.on('error', () => {}));
  const server = createServer((near) => {
    keep(near);
    void mended.then(() => near.pipe(keep(connect(port, url.hostname))).pipe(near));
  });
  await once(server.listen(0, url.hostname), 'listening');
  const cut = () => {
    mended = new Promise((resolve) => (mend = resolve));
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => {
    cut();
    server.close();
  });
  url.port = String((server.address() as AddressInfo).port);
  return { url: url.href, cut, mend: () => mend() };
}
