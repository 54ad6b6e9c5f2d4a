// For `node --import pillion/typescript index.ts`: runs TypeScript on a Node that cannot do so by itself.
import 'jiti/register';
