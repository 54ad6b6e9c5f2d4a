import {
  createMessageConnection,
  type DataCallback,
  type Message,
  type MessageConnection,
} from 'vscode-jsonrpc/node';

/** vscode-jsonrpc with no pipe: it is handed each message that was read, and hands over each to be written. */
export interface RpcEndpoint {
  readonly rpc: MessageConnection;
  readonly deliver: DataCallback;
}

const disposable = { dispose() {} };
const never = () => disposable;

export function createRpcEndpoint(write?: (message: Message) => void): RpcEndpoint {
  let deliver: DataCallback = () => {};
  const listen = (callback: DataCallback) => ((deliver = callback), disposable);
  const send = (message: Message) => (write?.(message), Promise.resolve());
  const rpc = createMessageConnection(
    { onError: never, onClose: never, onPartialMessage: never, listen, dispose() {} },
    { onError: never, onClose: never, write: send, end() {}, dispose() {} },
    undefined,
    // Unbounded, but not its default of -1, which would also send each answer through its queue.
    { maxParallelism: Number.POSITIVE_INFINITY },
  );
  rpc.listen();
  return { rpc, deliver };
}
