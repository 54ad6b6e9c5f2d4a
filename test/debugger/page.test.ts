import { expect, test } from 'vitest';
import {
  button,
  eventually,
  inspectInBrowser,
  isSkipped,
  lastNotice,
  openPage,
  openPanel,
  region,
  textOf,
} from '../page/browser.js';
import { inspect } from '../../src/entries/inspect.js';
import { rejection } from '../support/hosts.js';
import { fakeHost, guard, tagger } from './support.js';

test.skipIf(isSkipped)(
  'a reload and a call are held and stepped, and faults are injected, in the page',
  async () => {
    const { host, bash, ran, tagged } = await fakeHost([guard, tagger('old')], { clock: undefined });
    const { page, inspector } = await inspectInBrowser(host);
    const [bar, held] = [region(page, 'Debugger'), region(page, 'Held')];
    const target = (name: string) => page.getByRole('checkbox', { name, exact: true });

    // A drag that begins on a state sets nothing, and a click does.
    await button(page, 'Fit').click();
    const { x, y } = (await target('Break before planning').boundingBox())!;
    await page.mouse.move(x + 20, y + 8);
    await page.mouse.down();
    await page.mouse.move(x + 32, y + 8, { steps: 3 });
    await page.mouse.up();
    await target('Break before committing').click({ position: { x: 30, y: 8 } });
    await eventually(() => textOf(bar)).toContain('with 1 breakpoint');

    host.fake('tagger').edit(tagger('new'));
    await button(page, 'Reload').click();
    await eventually(() => textOf(bar)).toContain('reload before committing');
    await eventually(() => textOf(held)).toMatch(/sidecar\.up.*tagger@2\.role: "active" → "replaced"/);
    expect(await tagged()).toBe('old');
    await page.keyboard.press('F10');
    await eventually(() => textOf(held)).toMatch(/Next event (cutover\.done|sidecar\.released)/);
    await eventually(() => lastNotice(page)).toBe('Generation 2 is active.');
    await button(page, 'Continue').click();
    await held.waitFor({ state: 'detached' });

    // By keyboard, from the state to the transition that leaves it.
    await target('Break before committing').focus();
    await page.keyboard.press('Space');
    await bar.waitFor({ state: 'detached' });
    await page.keyboard.press('ArrowDown');
    await page.keyboard.press('Enter');
    await eventually(() => textOf(region(page, 'Breakpoints'))).toContain(
      'reload takes cutover.done in committing',
    );
    await button(page, 'Release all').click();
    await bar.waitFor({ state: 'detached' });

    await bash('pwd');
    await openPanel(page, 'Calls');
    await page.getByRole('option', { name: /bash/ }).first().click();
    await button(page, 'Break at tool.before for guard').click();
    await bar.waitFor();
    const call = bash('echo <b>hi</b>');
    await eventually(() => textOf(held)).toMatch(/tool\.before.*guard.*echo <b>hi<\/b>/);
    await button(page, 'Step').click();
    await eventually(() => textOf(bar)).toContain('the tool bash');
    expect(ran).toEqual(['pwd']);
    await page.keyboard.press('F8');
    await call;

    await page.getByLabel('Sidecar', { exact: true }).selectOption('tagger@3');
    await button(page, 'Hang').click();
    await button(page, /^Injected: hang tagger@3 at/).waitFor();
    const waiting = tagged();
    await button(page, 'Undo: hang tagger@3').click();
    expect(await waiting).toBe('new');
    await button(page, /^Injected: hang tagger@3 at .*, undone at/).waitFor();

    const blocked = rejection(bash('rm'));
    await held.waitFor();
    await page.close();
    expect((await blocked).code).toBe('CALL_BLOCKED');
    await inspector.close();

    await using looking = await inspect(host, { readOnly: true });
    const readOnly = await openPage(looking.url);
    await readOnly.locator('.state.active').waitFor();
    expect(await textOf(await openPanel(readOnly, 'Debugger'))).toContain('without readOnly');
    expect(await readOnly.locator('.target').count()).toBe(0);
  },
);
