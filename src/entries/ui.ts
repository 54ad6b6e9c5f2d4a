export type { FormField, QuestionKind, SurfaceKind, SurfacePayload } from '../protocol/schemas/ui.js';
export type { PromptKind, RuntimeSnapshot } from '../ui/activity.js';
export type { FieldValues, Question, Surface, UiEvent } from '../ui/events.js';
export type { UiState } from '../ui/state.js';
export { createUiStore, type UiStore, type UiStoreOptions } from '../ui/store.js';
