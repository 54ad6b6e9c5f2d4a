/** Calls `handle` with each line. It does less than `node:readline`, which would make the floor slower. */
export function onLines(stream, handle) {
  let partial = '';
  stream.setEncoding('utf8').on('data', (text) => {
    let start = 0;
    for (let end = text.indexOf('\n'); end >= 0; end = text.indexOf('\n', start)) {
      handle(partial + text.slice(start, end));
      partial = '';
      start = end + 1;
    }
    partial += text.slice(start);
  });
}
