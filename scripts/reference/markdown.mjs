export const code = (text) => `\`${text}\``;
export const codes = (names) => names.map(code).join(', ');
export const seconds = (ms) => `${ms / 1000} s`;
export const sentence = (text) => text && `${text[0].toUpperCase()}${text.slice(1)}.`;

/** A link to the heading of this page that has this text. */
export function linkToHeading(text) {
  const anchor = text.toLowerCase().replace(/[^\w -]/g, '');
  return `[${text}](#${anchor.replaceAll(' ', '-')})`;
}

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
