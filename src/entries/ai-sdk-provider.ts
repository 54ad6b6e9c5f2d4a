export { fromLanguageModel, type AiSdkModel } from '../integrations/ai-sdk/provider/provider.js';
