import { randomBytes } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { serve } from 'pillion/sdk';

const line = randomBytes(9000).toString('base64');
const content = randomBytes(4 << 20);
const sixteen = (work) => Promise.all(Array.from({ length: 16 }, (_, index) => work(index)));
const put = (stream, text) => new Promise((resolve) => stream.write(text, resolve));

const noises = {
  stderr: () => put(process.stderr, `${line}\n`),
  log: ({ log }) => log.info(line),
  stateReads: ({ state }) => sixteen(() => state.get('tiny')),
  stateWrites: ({ state }) => state.set('tiny', Math.random()),
  fileReads: ({ workspace }) => sixteen(() => workspace.read('large')),
  fileWrites: ({ workspace }) => sixteen((index) => workspace.write(`large-${index}`, content)),
  events: (context) => sixteen(() => context.publish('noise', line)),
};

let running;
let current;

serve({
  name: 'noisy',
  version: '1.0.0',
  tools: {
    prepare: {
      description: 'Stores 0.6 MB of state, and a file of 4 MiB.',
      async run(_, { state, workspace }) {
        await state.set(
          'large',
          Array.from({ length: 20_000 }, (_item, id) => ({ id, name: `item ${id}` })),
        );
        await workspace.write('large', content);
        return 'ready';
      },
    },
    make: {
      description: 'Makes a noise until it is told to stop.',
      async run({ noise }, context) {
        current = noise;
        running = (async () => {
          while (current === noise) await Promise.all([noises[noise](context), setImmediate()]);
        })();
        await running;
        return 'done';
      },
    },
    stop: {
      description: 'Ends the noise.',
      async run() {
        current = undefined;
        await running;
        return 'quiet';
      },
    },
  },
});
