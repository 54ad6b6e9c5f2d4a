export const code = (text) => `\`${text}\``;
export const codes = (names) => names.map(code).join(', ');
export const seconds = (ms) => `${ms / 1000} s`;
export const sentence = (text) => text && `${text[0].toUpperCase()}${text.slice(1)}.`;

export const count = (number) => number.toLocaleString('en');

export function size(bytes) {
  const power = [3, 2, 1, 0].find((it) => bytes % 1024 ** it === 0);
  return `${count(bytes / 1024 ** power)} ${['bytes', 'KiB', 'MiB', 'GiB'][power]}`;
}

export function time(ms) {
  const units = Object.entries({ day: 86_400_000, hour: 3_600_000, minute: 60_000 });
  const [unit, length] = units.find(([, it]) => ms >= it && ms % it === 0) ?? [];
  if (unit) return `${count(ms / length)} ${unit}${ms === length ? '' : 's'}`;
  return ms < 1000 ? `${ms} ms` : seconds(ms);
}

export const anchorOf = (heading) =>
  heading
    .toLowerCase()
    .replace(/[^\w -]/g, '')
    .replaceAll(' ', '-');

/** A link to the heading of this page that has this text. */
export const linkToHeading = (text) => `[${text}](#${anchorOf(text)})`;

/** Each row has its cells by column. A column with nothing in it is left out. */
export function table(rows) {
  const columns = Object.keys(rows[0]).filter((column) => rows.some((row) => row[column]));
  const line = (cells) => `| ${cells.map((cell) => escaped(cell || '')).join(' | ')} |`;
  const body = rows.map((row) => columns.map((column) => row[column]));
  return [columns, columns.map(() => '---'), ...body].map(line).join('\n');
}

function escaped(cell) {
  return cell
    .replace(/`[^`]*`|[<*]/g, (text) => (text.length > 1 ? text : `\\${text}`))
    .replaceAll('|', '\\|');
}
