/* oxlint-disable no-control-regex -- control characters are the subject */

/**
 * A sequence that lacks its terminator ends at the next control character, so that it cannot
 * swallow the lines after it, and nothing is scanned twice.
 */
const escapeSequence = new RegExp(
  [
    /(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]?/, // CSI
    /(?:\x1b[\]PX^_]|[\x90\x98\x9d-\x9f])[^\x07\n\r\x18\x1a\x1b\x80-\x9f]*/, // OSC, DCS, SOS, PM, APC
    /\x1b[ -/]*[0-~]?/, // the short ones, among them the terminator of the above
  ]
    .map(({ source }) => source)
    .join('|'),
  'g',
);
const controlOrBidi = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const lineBreak = /\r+\n?|[\u2028\u2029]/g;

/**
 * Makes text safe to print: removes terminal escape sequences, bidirectional overrides, and control
 * characters other than tab and newline. A carriage return becomes a newline, so it overwrites nothing.
 */
export function plainText(text: string): string {
  return text.replace(escapeSequence, '').replace(controlOrBidi, '').replace(lineBreak, '\n');
}
