/* oxlint-disable no-control-regex -- control characters are the subject */
import { plainText } from './plain-text.js';

/** Colours, erasing and moves of the cursor: nothing in them is text. */
const styling = /\x1b\[\??[\d;]{0,32}?(?<!;)[mA-HJKhl]/g;
const introducer = /[\x1b\x90\x98\x9b\x9d-\x9f]/g;

/**
 * Like `plainText`, for what a person must see whole, such as a command to approve. An escape sequence that could
 * hold text is not removed with it: it stays legible, after a `␛`.
 */
export function visibleText(text: string): string {
  return plainText(text.replace(styling, '').replace(introducer, '␛'));
}
