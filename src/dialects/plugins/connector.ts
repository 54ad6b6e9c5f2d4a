import { PillionError } from '../../base/errors.js';
import { quote } from '../../manifest/manifest-error.js';
import type { Connector, Link } from '../../ports/connector.js';
import type { DialectHost } from '../../ports/dialect.js';
import { shellService } from './documents/shell-service.js';
import { compileMatcher, matchesAll } from './hooks/matching.js';
import { Sessions } from './hooks/sessions.js';
import { isUsualTool, ToolNames } from './hooks/tool-names.js';
import type { PluginOptions } from './options.js';
import { isGuardEvent, isToolEvent, type Hook, type Parts } from './parts.js';
import { PluginPeer } from './peer.js';

export function pluginConnector(host: DialectHost, options: PluginOptions): Connector {
  const names = new ToolNames(options);
  const shared = { names, sessions: new Sessions(), asksPeople: host.asksPeople };
  /** The plugins that run, each with the matchers that it has been warned of. */
  const running = new Map<Link, { readonly peer: PluginPeer; readonly warned: Set<string> }>();
  host.tools$.subscribe(({ tools, isComplete }) => {
    names.learn(tools);
    if (isComplete) for (const [link, { warned }] of running) warnOfMatchers(link, names, warned);
  });
  return {
    timeoutSetting: 'the "timeout" of its hook',
    services: [shellService(names)],
    open({ id }, link) {
      const [, before] = [...running].findLast(([{ extension }]) => extension.id === id) ?? [];
      const peer = new PluginPeer(link, shared, before?.peer.hooks.scripts);
      running.set(link, { peer, warned: new Set() });
      void peer.gone.then(() => running.delete(link));
      return peer;
    },
  };
}

/** A guard that never fires looks like one that has nothing to object to. */
function warnOfMatchers(link: Link, names: ToolNames, warned: Set<string>): void {
  const { id: extension, details } = link.extension;
  const [plain, guarded] = [names.allNames(false), names.allNames(true)];
  const fitsNone = ({ event, matcher = '' }: Hook) => {
    const all = isGuardEvent(event) ? guarded : plain;
    const fits = compileMatcher(matcher);
    return all.length > 0 ? !all.some(fits) : !matcher.includes('mcp__') && !isUsualTool(fits);
  };
  for (const hook of (details as Parts).hooks) {
    const { event, matcher = '', where } = hook;
    if (!isToolEvent(event) || matchesAll(matcher) || warned.has(matcher) || !fitsNone(hook)) continue;
    warned.add(matcher);
    link.warn(
      new PillionError('UNKNOWN_CONTRIBUTION', {
        extension,
        message: `${where}: The matcher ${quote(matcher)} fits no tool that this host lists.`,
        hint: "If the host has such a tool, unlisted or by another name, say so in its options: plugins: { tools: { my_shell: 'Bash' } }.",
      }),
    );
  }
}
