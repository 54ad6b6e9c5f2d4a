const MAX_EVENT_CHARS = 4 * 1024 * 1024;

/** The data of each server-sent event, wherever the bytes were split: in a line, a CRLF or a character. */
export async function* eventData(bytes) {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  let partial = '';
  let data;
  let endedOnCr = false;

  for await (const piece of bytes) {
    const text = decoder.decode(piece, { stream: true });
    if (text === '') continue;
    const lines = (endedOnCr ? text.replace(/^\n/, '') : text).split(/\r\n|\r|\n/);
    endedOnCr = text.endsWith('\r');
    lines[0] = partial + lines[0];
    partial = lines.pop();

    for (const line of lines) {
      if (line === '') {
        if (data) yield data;
        data = undefined;
      } else if (line === 'data' || line.startsWith('data:')) {
        const value = line.replace(/^data:? ?/, '');
        data = data === undefined ? value : `${data}\n${value}`;
      }
    }
    if (partial.length + (data?.length ?? 0) > MAX_EVENT_CHARS) {
      throw new Error(`The endpoint sent an event of more than ${MAX_EVENT_CHARS} characters.`);
    }
  }
}
