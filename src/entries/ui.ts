export type { FormField, QuestionKind, SurfaceKind, SurfacePayload } from '../contract/schemas/ui.js';
export type { PromptKind, RuntimeSnapshot } from '../features/ui/store/activity.js';
export type { FieldValues, Question, Surface, UiEvent } from '../contract/ui-events.js';
export type { UiState } from '../features/ui/store/state.js';
export { createUiStore, type UiStore, type UiStoreOptions } from '../features/ui/store/store.js';
