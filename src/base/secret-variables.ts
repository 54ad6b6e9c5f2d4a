import { createMildRedactor, createRedactor } from './redact.js';
import { isCount, isSecretSetting, noValue } from './secret-names.js';

/** The keys of password managers, connection strings, and settings that carry credentials. A desktop's session is none. */
const otherSecretName =
  /^(?:BW_SESSION|OP_SESSION_.*)$|CONN(?:ECTION)?_?STR|(?:^|_)(?:(?:PASS|KEY|PAT|AUTH|CREDS|CREDENTIALS?)_(?:PROD|DEV|STAGING|TEST|ID|B(?:ASE)?64|JSON|CONFIG|DATA|HEADER|\d+)|SAS|SALT|PEPPER|MNEMONIC|SEED_PHRASE|OTLP_(?:[A-Z]+_)?HEADERS|CUSTOM_HEADERS)$/i;
/** As in `ssh://git@host`. */
const bareUser = /:\/\/[a-z_-]{1,16}@/g;
const oneRunOrAddress = /^(?:[\w+/=-]+|https?:\/\/\S+)$/;

const redact = createRedactor();
const redactMildly = createMildRedactor();

/** Whether a variable looks like a secret, by its name or by its value. */
export function isSecretVariable(name: string, value: string): boolean {
  if (noValue.test(value) || isCount(name, value)) return false;
  if (isSecretSetting(name) || otherSecretName.test(name)) return true;
  const text = value.replace(bareUser, '://');
  // A list of paths or of flags has random names in it.
  return (oneRunOrAddress.test(text) ? redact : redactMildly)(text) !== text;
}
