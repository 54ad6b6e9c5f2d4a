import type { HookPoints } from '../../../contract/hook-point.js';
import type { ServiceContext } from '../../../calls/service-handlers.js';
import type { Params, Results } from './schemas.js';

export type Task = Results['getTask'];
/** With its status filled in, and no blank dependency. */
export type NewTask = Omit<Params['createTask'], 'frontmatter'> & {
  readonly frontmatter: Omit<Params['createTask']['frontmatter'], 'complexity'> & {
    readonly complexity?: string;
  };
};
/** With every default filled in, an id, and the comma-joined ids of its ancestors. */
export type ChildRun = Params['startRun']['runtime'] & { readonly parent_run_id: string };
export type PromptBatch = Params['renderPrompt']['params'];
/** By name. Extensions ask for `build` and `system_addendum`. */
export type PromptTemplates = Readonly<Record<string, (batch: PromptBatch) => string | Promise<string>>>;

export interface OperationContext extends ServiceContext<HookPoints> {
  /** Where the caller's format keeps its files in a workspace: `.productize` or `.compozy`. */
  readonly folder: string;
}

/** What each operation takes. It has passed every check that needs no disk. */
export interface Requests extends Omit<Params, 'subscribe' | 'createTask' | 'startRun' | 'writeMemory'> {
  readonly createTask: NewTask;
  readonly startRun: ChildRun;
  readonly writeMemory: Omit<Params['writeMemory'], 'mode'> & { readonly mode: 'replace' | 'append' };
}

export interface Answers extends Omit<Results, 'subscribe' | 'startRun'> {
  /** A run that gives no id has the one that it was asked to have. */
  readonly startRun: { readonly run_id?: string } | void;
}

export type OperationName = keyof Requests;

/** The ten operations behind the Host API. `byDefault` is the built-in one, for a replacement that only adds to it. */
export type HostOperations = {
  readonly [Name in OperationName]: (
    request: Requests[Name],
    context: OperationContext,
    byDefault: (request: Requests[Name]) => Promise<Answers[Name]>,
  ) => Answers[Name] | Promise<Answers[Name]>;
};

export type DefaultOperations = {
  readonly [Name in OperationName]: (
    request: Requests[Name],
    context: OperationContext,
  ) => Promise<Answers[Name]>;
};

export interface HostApiOptions {
  /** Each takes the place of the built-in one. `startRun` is the host's runner: there is no built-in one. */
  readonly operations?: Partial<HostOperations>;
  /** For `host.prompts.render`, in place of the built-in ones or beside them. */
  readonly templates?: PromptTemplates;
  /** What a new task's `type` may be, in place of the usual eight. */
  readonly taskTypes?: readonly string[];
}
