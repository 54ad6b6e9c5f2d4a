import { testModels } from './models.js';
import { testTools } from './tools.js';

testModels(6);
testTools();
