import type { Sidecar } from '../model/generations.js';

const dialects = new Map(
  Object.entries({ mcp: 'MCP', plugins: 'plugin', openclaw: 'OpenClaw', productize: 'Productize' }),
);

/** What sets a sidecar apart from a plain one, in words. */
export function traitsOf({ traits }: Sidecar, isHook = false): string[] {
  if (!traits) return [];
  const { dialect, onDemand, confined } = traits;
  const format = isHook && dialect === 'plugins' ? 'plugin hook' : dialects.get(dialect);
  return [format, onDemand && 'on demand', confined && 'confined'].filter((word) => word !== undefined);
}

export function Traits({ of, isHook }: { of: Sidecar; isHook?: boolean }) {
  return <>{traitsOf(of, isHook).flatMap((word) => [<span class="trait">{word}</span>, ' '])}</>;
}
