import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createLineRedactor, createRedactor, maxPemLines } from '../../src/base/redact.js';

const redact = createRedactor();
const digest = (seed, encoding, algorithm = 'sha256') =>
  createHash(algorithm).update(`${seed}`).digest(encoding);
const filler = (length) => 'a'.repeat(length);
const [begin, end] = ['BEGIN', 'END'].map((edge) => `-----${edge} RSA PRIVATE KEY-----`);

describe('secrets', () => {
  // What stands between « and » must go, and all else must stay.
  it.each([
    'postgres://«me:p@ss»@db.example/app, https://example.com/@me',
    'password=«hunter2» next',
    `{"name":"DB_PASS","value":"«two words»"} { Key: 'STRIPE_KEY', Value: '«x»' } {"name":"HOST","value":"db"}`,
    '- name: DB_PASSWORD\n  value: «hunter2»\n<add key="DbPassword" value="«x»"/>',
    `[["Authorization","Basic «abc»"],[ 'x-api-key', '«abc»' ],["x-request-id","7"]]`,
    'Server=db;Pwd=«two words»;Database=app',
    'Password=«{two words}»;User Id=me',
    '"Server=db;Password=«two words»" failed',
    `curl -u "me:«two words»" x; curl --user 'me:«two words»' -u me:«-x»`,
    `["curl","-u","me:«two words»","x"] ["--password","«two words»","--token","--verbose"]`,
    `run -e "DB_PASS=«two words»" '--password=«two words»' app`,
    'DB_PASS=«a,b;c» next, API_TOKEN=«abc»,USER=me',
    '{"message":"token=«abc» was refused"}',
    'STRIPE_KEY=«abc» PGPASS=«abc» PWD=«abc» --password «HUNTER»',
    'DB_PASS=«hunter2» smtpPass: «hunter», db.pw=«x1», pass=«hunter2»',
    '{"user":"me","pass":"«hunter»"} { pass: \'«hunter»\' }',
    'Server=db;Uid=me;Pwd=«hunter2»;Database=app',
    'DSN=db;UID=me;PWD=«hunter2»; AccountKey=«abc»',
    'login --password «x» --user me --api-key "«two words»" -token «abc» --db-pass=«x»',
    `["login","--password","«x»","--user","me"] [ '--token', '«x»' ]`,
    `curl -u me:«pw» https://example.com; curl -sSu 'me:«pw»' --proxy-user=me:«pw»`,
    'curl https://example.com \\\n  --user me:«pw»',
    'mysql -u root -p«hunter2» app',
    'sshpass -p «hunter2» ssh -p 22 db',
    'docker login -u me -p «hunter2» | redis-cli -a «hunter2»',
    "<password>«hunter2»</password> CREATE USER me IDENTIFIED BY '«hunter2»';",
    'machine example.com login me password «hunter»',
    `«glpat-${filler(20)}» «sk_live_${filler(16)}» «npm_${filler(36)}» «AIza${filler(35)}»`,
    'password: «1234», user: me',
    'password=«!@#$%&x»',
    'DB_PWD=«x1»; X-Api-Key: «abc»; privateKey => «abc»',
    '  token: «abcdef»',
    'invalid token: «a1b2»',
    '(secret=«abc»)',
    '{"client_secret":"«two \\"words\\"»","pin_token":«1234»}',
    '{\\"apiKey\\":\\"«abc»\\",\\"n\\":1}',
    "{ accessKey: '«never closed»\nnext",
    `secret="«${filler(5000)}»" next`,
    '**Password:** «hunter2»',
    'GET /v1?page=2&access_token=«abc»&sort=asc',
    '//registry.example/:_authToken=«abc»',
    'Authorization: Basic «dTpw»',
    '{"proxy-authorization":"Bearer «abc»"}',
    'Cookie: sid=«abc»; theme=«"dark"»\nnext=1',
    "'set-cookie': [ 'a=«1»', 'b=«2»' ]",
    `sent Bearer «${filler(16)}».`,
    `«sk-${filler(12)}» «rk-${filler(12)}» «ghp_${filler(20)}» «github_pat_${filler(20)}» «xoxb-${filler(16)}»`,
    `«AKIA${filler(16).toUpperCase()}» «eyJhbGc.e30.c2ln»`,
    'the API key «abcdefghijk1» was refused',
    'credentials «550e8400-e29b-41d4-a716-446655440000»',
    'Incorrect key «ab12****cd34», or «****cd34».',
    `got «${digest(1, 'base64')}» and «${digest(2, 'hex', 'md5')}»`,
    'https://hooks.example.com/services/«T0A1/B0B2/x7Kq2Lm9Pz4Rt8Vw1Yb5Nc3D»',
    `before «${begin}\nbody\n${end}» between «${begin}\\nbody\\n${end}» after`,
    `before «${begin}\nnever ends\n»`,
  ])('hides %#', (marked) => {
    const expected = marked.replace(/«[^»]*»/g, '[redacted]');
    expect(redact(marked.replace(/[«»]/g, ''))).toBe(expected);
    expect(redact(expected)).toBe(expected);
  });

  it.each(['base64', 'base64url'])('hides 99 in 100 random 256-bit keys in %s', (encoding) => {
    const keys = Array.from({ length: 1000 }, (_, seed) => digest(seed, encoding));
    expect(keys.filter((key) => redact(key) === key).length).toBeLessThanOrEqual(10);
  });
});

it.each([
  'session 550e8400-e29b-41d4-a716-446655440000, req_550E8400-E29B-41D4-A716-446655440000',
  `commit ${digest(1, 'hex', 'sha1')} (3f9a1c2b7d4e), sha256:${digest(1, 'hex')}`,
  '**bold**, ***both***, 2**32, src/**/*.ts, ****ERROR****, **Tokens:** 1200',
  "Cannot find module '/tmp/pillion-test-Ab3dE9/ext/index.mjs'",
  '    at async run (file:///var/folders/8x/k2j4h5g61_d9s8f7g6h5j4k30000gn/T/x-Ab3dE9/token.mjs:12:3)',
  '    at Tokenizer.nextToken (C:\\Users\\me\\Temp\\x7Kq2Lm9Pz4Rt8Vw\\secrets.js:1:2)',
  '    at ModuleJob._instantiate (node:internal/modules/esm/module_job:123:21)',
  'pillion-test-Ab3dE9/dist/chunk-5WRI5ZAA.js',
  'cat: /etc/passwd: Permission denied',
  'reading credentials /home/me/.config/app2/keys.json',
  'Error [ERR_MODULE_NOT_FOUND]: ERR_SSL_TLSV13_ALERT_CERTIFICATE_REQUIRED',
  'getElementsByTagNameNS writeBigUInt64BE noFallthroughCasesInSwitch convertUtf8ToBase64String',
  "SyntaxError: Unexpected token '}'",
  'Unexpected token: foo',
  'promptTokens: expected number; apiKey: must be a string',
  'interface Login { password: string; token: string | null }',
  '{"name":"max_tokens","value":4096}',
  'first pass: parsing, all checks pass: good; PASS: adds two numbers, sessionKey: agent:main',
  'pass: 12 tests, fail: 0; {"pass":12} pass=true --- PASS: TestLogin (0.01s)',
  'bypass=true compass: north, first_pass=lexer, renderPass: shadows, monkey=banana',
  'PWD=/home/me OLDPWD=/tmp pwd: /home/me',
  'usage: login --password <value> --token TOKEN --password-stdin me --max-tokens 100',
  '--password is required; --no-password app; --token --verbose',
  'docker run -u 1000:1000 -p 80:80 app; mkdir -p a; git push -u origin a:b; mysql -p app',
  'const token = await getToken(user); secret = readSecret(path)',
  'grep -rl -e "-----BEGIN CERTIFICATE-----" . | xargs rm -f',
  "Unexpected token: 'fooBar2'",
  'could not refresh token: connection refused',
  'JsonWebTokenError: invalid signature',
  'maxTokens: 4096 promptTokens=12 {"max_tokens":4096} (tokens: 12k)',
  'token_type: bearer, tokenizer: gpt2, passwordFile=/run/pw, apiKey: undefined',
  'token expired; Token: expired; token authentication failed',
  'Missing secret: OPENAI_API_KEY',
  'if (token === other) Token::new()',
  'claude-3-5-sonnet-20241022 Mixtral-8x7B-Instruct-v0 x86_64-unknown-linux-gnu task-number-12-of-twenty',
  '2026-01-15T10-30-00-000Z 12345678901234567890',
  'https://example.com:8080/docs/getting-started-in-5-minutes?mail=me@example.com',
])('leaves legible: %s', (text) => {
  expect(redact(text)).toBe(text);
});

describe('the values of variables', () => {
  it('hides them as they are, escaped and encoded', () => {
    const value = 'open "sesame"/é~';
    const forms = [
      value,
      JSON.stringify(value),
      encodeURIComponent(value),
      new URLSearchParams({ q: value }),
    ];
    expect(createRedactor({ SERVICE_KEY: value })(forms.join(' '))).toBe(
      '[redacted] "[redacted]" [redacted] q=[redacted]',
    );
  });

  it('hides each line of one, and the whole of two that overlap', () => {
    const env = {
      A_SECRET: 'first line\r\nsecond line',
      B_TOKEN: 'abcdefgh',
      MYSQL_PWD: 'efghijkl',
      C_KEY: '\ud800abcde',
    };
    expect(createRedactor(env)('second line, first line, abcdefghijkl')).toBe(
      '[redacted], [redacted], [redacted]',
    );
  });

  it('knows the password in a URL or a connection string, and a token without its scheme', () => {
    const given = {
      DATABASE_URL: 'postgres://me:open%20sesame@db/app',
      store: 'Server=db;Pwd=first-word',
      headers: { Authorization: 'Bearer second-word' },
      apiKeys: { acme: 'third-word' },
      env: [{ name: 'DB_PASS', value: 'fourth-word' }],
      args: ['--password', 'fifth-word', '--user', 'someone'],
    };
    expect(createRedactor(given)('fourth-word fifth-word someone')).toBe('[redacted] [redacted] someone');
    expect(createRedactor(given)('open sesame, first-word, second-word, third-word, db')).toBe(
      '[redacted], [redacted], [redacted], [redacted], db',
    );
  });

  it('knows one as Node and Python print it', () => {
    const printed = String.raw`a'b\\c"é | a\'b\\c"é | a'b\\c\"\u00e9`;
    expect(createRedactor({ DB_PASS: String.raw`a'b\c"é` })(printed)).toBe(
      '[redacted] | [redacted] | [redacted]',
    );
  });

  it('passes over those that hold no secret', () => {
    const env = {
      PWD: 'my-project',
      SSH_AUTH_SOCK: 'agent.sock',
      GOOGLE_APPLICATION_CREDENTIALS: '/etc/app/key.json',
      MAX_TOKENS: '128000',
      projectKey: 'PLATFORM',
      GIT_AUTHOR_NAME: 'Someone',
      SHORT_TOKEN: 'abc',
      ODD_TOKEN: 'redacted',
      UNSET_TOKEN: undefined,
    };
    const text = `${Object.values(env).join(' ')} [redacted]`;
    expect(createRedactor(env)(text)).toBe(text);
  });
});

it('changes nothing the second time', () => {
  const withEnv = createRedactor({ API_KEY: 'sesame' });
  const part = fc.constantFrom(
    ...'token password Authorization Bearer Cookie sesame abc 12 [redacted] **** :// /tmp/ eyJa.b.c'.split(
      ' ',
    ),
    ...' \n=:"\'\\;,@/?&-.)'.split(''),
    ...[begin, end, `sk-${filler(12)}`, digest(1, 'base64url'), 'token=', 'secret: ', 'Cookie: a='],
  );
  fc.assert(
    fc.property(fc.array(part, { maxLength: 24, size: 'max' }), (parts) => {
      const once = withEnv(parts.join(''));
      expect(withEnv(once)).toBe(once);
    }),
    { seed: 1, numRuns: 5000 },
  );
});

// In quadratic time, any of these would take far longer than the test may.
it.each([
  ...['a', 'aB3', ' ', '.', '*', 'a-', '/a', '\\', ')', '://', 'eyJ', 'eyJa.', 'sk-', '-----BEGIN A.', '; a'],
  ...['token', 'token ', 'token=', 'token="', "token=\\'", 'Bearer ', 'cookie:', 'sesam'],
  ...['name:token value:', ';pwd=a ', '"A_TOKEN=a', ',a', 'curl -u "a:', '","--token'],
  ...['curl ', 'curl -u ', ' -u', '--token ', '--a "', '-', '<a>', 'pass=', 'mysql -p', 'curl \\\n'],
])('ends on 256 KiB of %j, wherever it stands', (unit) => {
  const withEnv = createRedactor({ API_KEY: 'sesame' });
  const flood = unit.repeat(2 ** 18 / unit.length);
  const text = ['', 'token', 'tokens=1', 'token: "', 'Cookie: ', '://', '*** /'].map((lead) => lead + flood);
  expect(withEnv(`${text.join('\n')}\n\nsesame`)).toMatch(/\n\[redacted]$/);
});

describe('line by line', () => {
  const run = (lines) => lines.map(createLineRedactor(redact));

  it('hides a PEM block from its opening to its end', () => {
    expect(
      run(['a', `key ${begin}`, 'body', `${end} b ${begin}`, 'body', end, 'c', begin + end, 'd']),
    ).toEqual([
      ...['a', 'key [redacted]', '[redacted]', '[redacted] b [redacted]', '[redacted]', '[redacted]'],
      ...['c', '[redacted]', 'd'],
    ]);
  });

  it('gives up on a block that never ends', () => {
    const lines = run([begin, ...Array(maxPemLines + 1).fill('body')]);
    expect(lines.slice(-2)).toEqual(['[redacted]', 'body']);
  });
});
