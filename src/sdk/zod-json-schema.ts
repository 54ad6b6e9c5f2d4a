// Kept out of the SDK's bundle, of which it would be a fifth: only a tool with a zod/mini schema needs it.
export { toJSONSchema } from 'zod/mini';
