import { quoteWhole } from '../../../manifest/manifest-error.js';
import type { ServerEntry } from './entry.js';

const CREDENTIALS = ['clientSecret', 'privateKey'];

/** What a person agrees to besides a server's command line and variables. */
export function termsOf({ project, server }: ServerEntry, scripts: readonly string[]): string[] {
  const term = (verb: string, text: string | undefined | false) =>
    text ? [`(${verb}) ${quoteWhole(text)}`] : [];
  if (server.kind === 'local')
    return [
      ...term('in', server.cwd !== '.' && server.cwd !== project && server.cwd),
      ...term('reads', server.envFile),
      ...scripts.flatMap((text) => term('runs', text)),
    ];
  return [
    ...term('connects to', server.url.replace(/(?<=^\w+:\/\/)[^/?#\\]*(?=@)/, variablesIn)),
    ...Object.entries(server.headers).flatMap(([name, value]) =>
      term('sends', `${name}: ${variablesIn(value)}`),
    ),
    ...term('runs', server.headersHelper),
    ...Object.entries(server.oauth || {}).flatMap(([name, value]: [string, string?]) =>
      term('signs in with', value && `${name}: ${CREDENTIALS.includes(name) ? variablesIn(value) : value}`),
    ),
  ];
}

/** A credential that is typed into the file is not shown. Which of the host's variables it takes matters. */
function variablesIn(template: string): string {
  return template.match(/\$\{[^}]*\}/g)?.join(' ') ?? '…';
}
