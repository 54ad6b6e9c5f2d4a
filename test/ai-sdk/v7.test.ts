import { vi } from 'vitest';
import { testModels } from './models.js';
import { testTools } from './tools.js';

vi.mock('ai', () => import('ai-7'));
vi.mock('ai/package.json', () => import('ai-7/package.json'));

testModels(7);
testTools();
