import { plainText } from 'pillion';

const spans = [];

/** An exporter that prints each turn as a tree. */
export const printer = {
  export(ended, done) {
    for (const span of ended) {
      spans.push(span);
      if (span.parentSpanContext) continue;
      const { traceId } = span.spanContext();
      const all = spans.splice(0);
      spans.push(...all.filter((it) => it.spanContext().traceId !== traceId));
      if (span.name === 'turn') print(span, all, '  ');
    }
    done({ code: 0 });
  },
  async shutdown() {},
};

function print(span, all, indent) {
  const [seconds, nanoseconds] = span.duration;
  console.log(`${indent}${plainText(span.name)} (${Math.round(seconds * 1e3 + nanoseconds / 1e6)} ms)`);
  for (const child of all)
    if (child.parentSpanContext?.spanId === span.spanContext().spanId) print(child, all, `${indent}  `);
}
