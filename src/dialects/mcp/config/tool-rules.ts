import picomatch from 'picomatch';
import type { ServerEntry, ToolRule } from './entry.js';
import type { WrittenEntry } from './entry-schema.js';

/** The last rule that matches decides. With none, a tool is allowed. */
export function allowsTool({ toolRules }: Pick<ServerEntry, 'toolRules'>, tool: string): boolean {
  return toolRules.findLast(({ pattern }) => matches(pattern, tool))?.allow ?? true;
}

const matches = (pattern: string, name: string) =>
  pattern === '*' ||
  pattern === name ||
  (pattern.includes('*') && picomatch.isMatch(name, pattern, { bash: true, dot: true }));

/** In every host, an exclusion wins. */
export function toolRulesOf(written: WrittenEntry): ToolRule[] {
  const listed = Array.isArray(written.tools) ? written.tools.map(String) : undefined;
  const included = written.includeTools ?? written.enabled_tools ?? listed;
  const excluded = [written.excludeTools, written.disabled_tools, written.disabledTools].flatMap(
    (it) => it ?? [],
  );
  // Gemini CLI lets a name be followed by arguments in brackets.
  const rule = (allow: boolean) => (name: string) => ({ pattern: name.replace(/\(.*/, ''), allow });
  return [...(included ? [rule(false)('*'), ...included.map(rule(true))] : []), ...excluded.map(rule(false))];
}

/** Of rules for names like `<server>_<tool>`, as opencode has them, those that concern one server. */
export function rulesForServer(server: string, rules: readonly ToolRule[]): ToolRule[] {
  const prefix = `${server.replace(/[^\w-]/g, '_')}_`;
  return rules.flatMap(({ pattern, allow }) =>
    // Each way in which the start of the pattern can take up the prefix. A star may go on past it.
    Array.from(pattern, (_, index) => index + 1)
      .filter((end) => matches(pattern.slice(0, end), prefix))
      .map((end) => ({ pattern: pattern.slice(pattern[end - 1] === '*' ? end - 1 : end), allow }))
      .filter((rule) => rule.pattern !== ''),
  );
}
