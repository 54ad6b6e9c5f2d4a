// The pages of docs/reference. Methods, kinds and sets of hook points are found in the source, not listed here.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { code, codes, linkToHeading, seconds, table } from './markdown.mjs';
import { fields, page } from './page.mjs';
import { limitsOf, objectsIn, unwrap } from './schema-facts.mjs';
import { commentOn, loadSources, repository } from './sources.mjs';
import { filledTemplates } from './templates.mjs';

const PILLION = 'dialects/native/pillion-manifest-schema.ts';

/** By format: the source of its schemas, and the one for each of its files. */
const MANIFESTS = {
  pillion: [PILLION, { 'pillion.json': 'pillionManifest' }],
  reasonix: ['dialects/native/reasonix-manifest-schema.ts', { 'reasonix-plugin.json': 'reasonixManifest' }],
  productize: [
    'dialects/productize/manifest-schema.ts',
    { 'extension.toml or extension.json': 'productizeManifest' },
  ],
  openclaw: [
    'dialects/openclaw/manifest.ts',
    { 'openclaw.plugin.json': 'pluginManifest', 'package.json of an OpenClaw plugin': 'packageManifest' },
  ],
};

const FIELDS =
  'A field is optional unless its default says "required". `a[].b` is a field of each item of `a`.';

/** The text of every generated file, by its path in the repository. */
export async function generatedFiles() {
  const sources = await loadSources(sourcePaths());
  const all = Object.assign({}, ...Object.values(sources));
  const modules = Object.values(sources);
  const sourceNames = {
    exported: objectNames(modules),
    unexported: objectNames(modules.map(({ unexported = {} }) => unexported)),
  };
  const hookSets = Object.entries(all).filter(([name]) => name.endsWith('Hooks'));
  const pages = {
    manifests: manifestsPage(sources),
    wire: wirePage(all),
    kinds: kindsPage(all.standardKinds),
    ...Object.fromEntries(
      hookSets.map(([name, points]) => [name.replace('Hooks', '-hooks'), hooksPage(name, points)]),
    ),
  };
  return {
    ...(await filledTemplates()),
    'schema/pillion.schema.json': `${JSON.stringify(all.pillionJsonSchema(), null, 2)}\n`,
    ...Object.fromEntries(
      Object.entries(pages).map(([name, { title, parts }]) => [
        `docs/reference/${name}.md`,
        page(title, parts, sourceNames),
      ]),
    ),
  };
}

/** The first name that each object schema has in these modules. */
function objectNames(modules) {
  const named = modules
    .flatMap((module) => Object.entries(module))
    .filter(([, value]) => value?._zod && unwrap(value).core._zod.def.type === 'object');
  return new Map(named.map(([name, schema]) => [objectsIn(schema)[0].object, name]).reverse());
}

function sourcePaths() {
  const files = readdirSync(join(repository, 'src'), { recursive: true, encoding: 'utf8' })
    .map((path) => path.replaceAll('\\', '/'))
    .filter((path) => path.endsWith('.ts'))
    .sort();
  const textOf = (path) => readFileSync(join(repository, 'src', path), 'utf8');
  return [
    ...files.filter((path) => /^protocol\/v2\/|^contract\/|^dialects\/\w+\/shapes\.ts$/.test(path)),
    ...files.filter(
      (path) => path.startsWith('dialects/') && /^export const \w+Hooks = /m.test(textOf(path)),
    ),
    ...Object.values(MANIFESTS).map(([path]) => path),
  ];
}

function manifestsPage(sources) {
  const files = Object.values(MANIFESTS).flatMap(([path, schemas]) => {
    return Object.entries(schemas).map(([file, schema]) => [
      file,
      sources[path][schema] ?? sources[path].unexported[schema],
    ]);
  });
  return {
    title: 'Manifest fields',
    parts: [
      `[Manifests](manifest.md) explains how these are read. ${FIELDS}`,
      files.map(([file]) => `- ${linkToHeading(file)}`).join('\n'),
      ...files.flatMap(([file, schema]) => [`## ${file}`, fields(schema)]),
    ],
  };
}

function wirePage({ methods, features }) {
  const rows = Object.entries(methods).map(([name, { sender, result, feature }]) => ({
    Method: linkToHeading(code(name)),
    From: sender,
    Form: result ? 'request' : 'notification',
    Feature: feature && code(feature),
  }));
  return {
    title: 'Wire methods',
    parts: [
      `[The protocol](protocol.md) explains frames, the handshake and streams. ${FIELDS}`,
      table(rows),
      '## Features',
      'Each is used only where [both ends agree on it](protocol.md#additions).',
      table(
        Object.entries(features).map(([name, meaning]) => ({ Feature: code(name), 'What it adds': meaning })),
      ),
      '## Methods',
      ...Object.entries(methods).flatMap(([name, { params, result }]) => [
        `### ${code(name)}`,
        commentOn(methods, name),
        fields(params, 'Params'),
        result && fields(result, 'Result'),
      ]),
    ],
  };
}

function hooksPage(name, points) {
  const rows = Object.entries(points).map(
    ([point, { chain, slot, guard, observers, decisions, timeoutMs, fold }]) => {
      const asks = decisions.length > 0;
      return {
        Point: linkToHeading(code(point)),
        Phases: [asks && chain && 'chain', asks && slot && 'owner', observers && 'observers']
          .filter(Boolean)
          .join(', '),
        Guard: guard && 'yes',
        Slot: slot && code(slot),
        Decisions: codes(decisions),
        'A replacement':
          decisions.includes('replace') && ({ whole: 'is whole', patch: 'is a patch' }[fold] ?? 'is merged'),
        Timeout: asks && seconds(timeoutMs),
      };
    },
  );
  return {
    title: code(name),
    parts: [
      `[Hook points](protocol.md#hook-points) explains phases and decisions. Every point that asks also takes \`continue\`. ${FIELDS}`,
      table(rows),
      '## Payloads',
      ...Object.entries(points).flatMap(([point, { payload, replacement, readOnly }]) => [
        `### ${code(point)}`,
        commentOn(points, point),
        fields(payload),
        readOnly.length > 0 && `Read-only: ${codes(readOnly)}.`,
        replacement?.shape && stricterRules(payload, replacement),
      ]),
    ],
  };
}

function stricterRules(payload, replacement) {
  const rules = Object.entries(replacement._zod.def.shape)
    .filter(([field, schema]) => schema !== payload._zod.def.shape[field])
    .map(([field, schema]) => `${code(field)} is ${limitsOf(schema)}`);
  return `In a replacement, ${rules.join(', and ')}.`;
}

function kindsPage(kinds) {
  const rows = Object.entries(kinds).map(([name, { idField, operations, conflicts }]) => ({
    Kind: linkToHeading(code(name)),
    'Its id is': idField && code(idField),
    Operations: codes(Object.keys(operations)),
    'In force': conflicts?.exclusive
      ? 'only one'
      : conflicts?.shared
        ? 'any number for an id'
        : 'one for each id',
  }));
  return {
    title: 'Contribution kinds',
    parts: [
      `What extensions can add to a host that keeps \`standardKinds\`. ${FIELDS}`,
      table(rows),
      ...Object.entries(kinds).flatMap(([name, kind]) => [
        `## ${code(name)}`,
        fields(kind.descriptor, 'Descriptor'),
        kind.options && fields(kind.options, `The host's \`contributions.${name}\``),
        ...Object.keys(kind.operations).flatMap((operation) => operationParts(name, kind, operation)),
      ]),
    ],
  };
}

function operationParts(kindName, { operations, defaultOperation, lifecycle }, name) {
  const { input, output, streams, timeoutMs, optional, schemaField } = operations[name];
  const facts = [
    commentOn(operations, name),
    name === defaultOperation && 'The default operation.',
    [lifecycle?.start, lifecycle?.stop].includes(name) && 'The host runs it by itself.',
    optional && 'A contribution may leave it out.',
    timeoutMs && `${streams ? 'Longest silence' : 'Timeout'}: ${seconds(timeoutMs)}.`,
    schemaField && `The input must also fit the descriptor's ${code(schemaField)}.`,
  ];
  return [
    `### ${code(kindName)}: ${code(name)}`,
    facts.filter(Boolean).join(' '),
    fields(input, 'Input', `${kindName}Input`),
    fields(output, streams ? 'Each item of its stream' : 'Output', `${kindName}Output`),
  ];
}
