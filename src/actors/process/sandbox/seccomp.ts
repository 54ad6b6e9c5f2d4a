// A read-only mount does not keep a process from connecting to a Unix socket in it, and with the network come the
// abstract ones too. So the kernel refuses to make any, by this filter in classic BPF. See seccomp(2).

interface Architecture {
  readonly audit: number;
  readonly socket: number;
  readonly socketpair: number;
  /** ptrace and process_vm_writev, which could take over the sandbox's init, and the three of the user's keyring. */
  readonly refused: readonly number[];
}

const generic = { socket: 198, socketpair: 199, refused: [117, 271, 217, 218, 219] };
const ARCHITECTURES: Partial<Record<NodeJS.Architecture, Architecture>> = {
  x64: { audit: 0xc000003e, socket: 41, socketpair: 53, refused: [101, 311, 248, 249, 250] },
  arm64: { audit: 0xc00000b7, ...generic },
};
/** It can make a socket without the system call. */
const IO_URING_SETUP = 425;
const X32_CALLS = 0x40000000;
const [AF_INET, AF_INET6, AF_NETLINK] = [2, 10, 16];
const [SOCK_STREAM, SOCK_SEQPACKET, SOCK_TYPE_MASK] = [1, 5, 0xf];

const [LOAD, AND, IF_EQUAL, IF_AT_LEAST, RETURN] = [0x20, 0x54, 0x15, 0x35, 0x06];
/** Offsets in `struct seccomp_data`. */
const [CALL, ARCHITECTURE, FIRST_ARGUMENT, SECOND_ARGUMENT] = [0, 4, 16, 24];
const [ALLOW, EACCES, ENOSYS] = [0x7fff0000, 0x5000d, 0x50026];

type Instruction = readonly [code: number, value: number, skipIfTrue?: number, skipIfFalse?: number];

const when = (value: number, ...then: Instruction[]): Instruction[] => [
  [IF_EQUAL, value, 0, then.length],
  ...then,
];
const allowOnly = (...values: number[]): Instruction[] => [
  ...values.flatMap((value) => when(value, [RETURN, ALLOW])),
  [RETURN, EACCES],
];

/** Nothing for a processor whose system calls are not known here. */
export function seccompFilter(): Uint8Array | undefined {
  const calls = ARCHITECTURES[process.arch];
  if (!calls) return undefined;
  const program: Instruction[] = [
    [LOAD, ARCHITECTURE],
    [IF_EQUAL, calls.audit, 1, 0],
    [RETURN, ENOSYS],
    [LOAD, CALL],
    [IF_AT_LEAST, X32_CALLS, 0, 1],
    [RETURN, ENOSYS],
    ...[IO_URING_SETUP, ...calls.refused].flatMap((call) => when(call, [RETURN, ENOSYS])),
    ...when(calls.socket, [LOAD, FIRST_ARGUMENT], ...allowOnly(AF_INET, AF_INET6, AF_NETLINK)),
    // A pair is how Node pipes to a child. One for datagrams could still send to any address.
    ...when(
      calls.socketpair,
      [LOAD, SECOND_ARGUMENT],
      [AND, SOCK_TYPE_MASK],
      ...allowOnly(SOCK_STREAM, SOCK_SEQPACKET),
    ),
    [RETURN, ALLOW],
  ];
  const bytes = Buffer.alloc(program.length * 8);
  for (const [index, [code, value, skipIfTrue = 0, skipIfFalse = 0]] of program.entries()) {
    bytes.writeUInt16LE(code, index * 8);
    bytes.set([skipIfTrue, skipIfFalse], index * 8 + 2);
    bytes.writeUInt32LE(value, index * 8 + 4);
  }
  return bytes;
}
