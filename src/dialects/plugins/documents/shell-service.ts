import * as z from 'zod/mini';
import type { PillionError } from '../../../base/errors.js';
import { implementService } from '../../../calls/service-handlers.js';
import { textOf } from '../../../contract/kinds/tool-text.js';
import { defineService } from '../../../contract/service.js';
import type { ToolNames } from '../hooks/tool-names.js';
import { notRun } from './template.js';

const shell = defineService({
  name: 'shell',
  methods: { run: { params: z.object({ command: z.string() }), result: z.string() } },
});

/** An inserted command is a call to the host's own shell tool, so it meets every guard, and `permit`. */
export function shellService(names: ToolNames) {
  return implementService(shell, {
    async run({ command }, { host, pauseDeadline }) {
      const tool = names.shell();
      if (!tool) return notRun(command, 'this host has no shell tool');
      pauseDeadline();
      return host.invoke('tools', tool.id, { [tool.key]: command }).then(
        (result) => textOf(result).trimEnd(),
        ({ code, message }: PillionError) =>
          code === 'CALL_BLOCKED' ? notRun(command, message) : `[\`${command}\` failed: ${message}]`,
      );
    },
  });
}
