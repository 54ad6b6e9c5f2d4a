// Version 3 of the AI SDK's interface for models, which `ai` 6 and 7 both take. `ai` exports it only as part of a union.
import type { LanguageModel } from 'ai';

export type Model = Extract<LanguageModel, { specificationVersion: 'v3' }>;
export type CallOptions = Parameters<Model['doStream']>[0];
export type PromptMessage = CallOptions['prompt'][number];
export type ProviderOptions = CallOptions['providerOptions'];
export type Part<Type extends string> = Extract<
  Exclude<PromptMessage['content'], string>[number],
  { type: Type }
>;
export type ToolOutput = Part<'tool-result'>['output'];
export type Generated = Awaited<ReturnType<Model['doGenerate']>>;
export type Warning = Generated['warnings'][number];
export type StreamPart =
  Awaited<ReturnType<Model['doStream']>>['stream'] extends ReadableStream<infer Item> ? Item : never;
export type Finish = Extract<StreamPart, { type: 'finish' }>;
