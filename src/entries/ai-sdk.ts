export { toLanguageModel, type LanguageModelOptions } from '../integrations/ai-sdk/language-model.js';
export { toTools } from '../integrations/ai-sdk/tools.js';
