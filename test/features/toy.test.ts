import { expect, test, vi } from 'vitest';
import * as z from 'zod/mini';
import { defineService } from '../../src/contract/service.js';
import { Lazy, lazyService } from '../../src/features/lazy.js';
import type { Feature } from '../../src/ports/feature.js';
import { onInput, sdkExtension } from '../support/extensions.js';
import { startedHost } from '../support/hosts.js';

const heard: string[] = [];

function counterFeature(): Feature<{ id: string }> {
  const service = defineService({
    name: 'counter',
    methods: { next: { params: z.strictObject({}), result: z.string() } },
  });
  const body = new Lazy(async () => {
    heard.push('loaded');
    let count = 0;
    const next = (_: unknown, context: { who: string }) => `${context.who} ${++count}`;
    return { handlers: { next }, close: () => heard.push('closed') };
  });
  return {
    services: [lazyService(service, body)],
    members: { who: (binding) => `${binding().extension ?? 'host'}/${binding().scope}` },
    prepare: async ({ id }) => heard.push(`prepared ${id}`),
    onPin: (scope) => () => heard.push(`released ${scope}`),
    close: () => body.close(),
  };
}

// In place of the one line that a feature adds to the list.
vi.mock('../../src/host/features.js', async (original) => {
  const { createFeatures } = await original<typeof import('../../src/host/features.js')>();
  return {
    createFeatures(...given: Parameters<typeof createFeatures>) {
      const made = createFeatures(...given);
      return { ...made, all: [...made.all, counterFeature()] };
    },
  };
});

test('a new feature serves extensions and joins pins, with no change to the core', async () => {
  const counts = sdkExtension(
    'counts',
    `intercept: { 'input.receive': async (_, ctx) => {
      const counter = ctx.service({ name: 'counter', methods: { next: {} } });
      const both = await Promise.all([counter.next({}), counter.next({})]);
      return { decision: 'replace', replacement: { text: both.join() } };
    } }`,
    { runtime: { ...onInput, capabilities: ['counter'] } },
  );
  const { host } = await startedHost([counts]);
  expect(heard).toEqual(['prepared counts']);
  const pin = host.pin({ scope: 'ada' });
  expect(pin).toHaveProperty('who', 'host/ada');
  const { payload } = await pin.intercept('input.receive', { text: '' });
  expect(payload.text).toBe('counts/ada 1,counts/ada 2');
  pin.release();
  await host.stop();
  expect(heard).toEqual(['prepared counts', 'loaded', 'released ada', 'closed']);
});
