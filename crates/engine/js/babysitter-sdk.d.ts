/** What a Pinard process can import and use. */
declare module '@a5c-ai/babysitter-sdk' {
  /** Milliseconds, or a text such as "30s" or "2h". */
  export type Timeout = number | string;

  /** A JSON Schema. */
  export type Schema = Record<string, any>;

  /** The default inputs are texts, empty when unknown. `--args` is merged over them. */
  export interface Inputs {
    project?: string;
    host?: string;
    repo?: string;
    encodedRepo?: string;
    targetBranch?: string;
    session?: string;
    assignee?: string;
    reviewer?: string;
    requester?: string;
    /** `true` or `false`. */
    autoReview?: string;
    testStrategy?: string;
    testCommand?: string;
    issueId?: string;
    parcelle?: string;
    runId?: string;
    prompt?: string;
    /** Only in a run that answers a comment, whose words are the `prompt`. */
    request?: Request;
    [name: string]: any;
  }

  /** The comment that a run answers. */
  export interface Request {
    /** Its id, or 0 if it is an issue's description. */
    note?: number;
    discussion?: string | null;
    /** The merge request that it stands under, with the commit that its author saw. */
    mr?: number | null;
    head?: string | null;
    /** The head at the last review. */
    reviewed?: string | null;
    /** Nobody has commented: a push has come after a review. */
    byPush?: boolean;
    /** All who can read the answer can read the repository. */
    mayQuoteCode?: boolean;
  }

  /** A prompt in parts. Other fields are shown to the agent too. */
  export interface Prompt {
    role?: string;
    task?: string;
    context?: unknown;
    instructions?: string | unknown[];
    outputFormat?: string;
    [part: string]: unknown;
  }

  /** What Pinard adds to an agent's prompt. The issue and the merge request are read when the task starts. */
  export interface Include {
    /** The run's issue as it was approved, with its comments. */
    issue?: boolean;
    /** The run's merge request, with its threads. */
    mr?: boolean;
    /** The `note_id`s of the comments there that the task is about. They are marked, and their threads come first. */
    comments?: readonly number[];
    /** The results of earlier steps. True by default. */
    results?: boolean;
  }

  /** What a task does: `kind` names the field that says how. */
  export interface TaskDefinition {
    kind: 'agent' | 'shell' | 'action' | 'event' | 'breakpoint' | 'sleep' | (string & {});
    title?: string;
    description?: string;
    /** For an agent or shell task: only a worker with this label takes it. `aoc run` ignores it. */
    worker?: { label?: string };
    /** Gives the submitted value, always valid against `outputSchema`. */
    agent?: {
      name?: string;
      prompt: string | Prompt;
      outputSchema?: Schema;
      /** The agent, in place of the vigne's. Any other name is ignored. */
      harness?: 'builtin' | 'claude' | 'codex' | 'gemini' | 'opencode' | (string & {});
      model?: string;
      maxTurns?: number;
      /** The names of the actions that the agent is offered as tools. By default all. */
      actions?: readonly string[];
      /** True offers no tool that writes a file, and refuses every change on the forge. */
      readOnly?: boolean;
      include?: Include;
      timeout?: Timeout;
      [field: string]: unknown;
    };
    /** Gives a {@link ShellResult}. Without `args`, the command goes to `sh -c`. */
    shell?: {
      command: string;
      args?: (string | number)[];
      cwd?: string;
      env?: Record<string, string | number | boolean | undefined>;
      timeout?: Timeout;
      expectedExitCode?: number;
    };
    /** Gives the action's result, with no model call. */
    action?: { name: string; args?: Record<string, any> };
    /** Gives the oldest queued {@link PinardEvent} of these types (any, if empty), or `{type: 'timeout'}`. */
    event?: { types?: readonly string[]; timeout?: Timeout };
    breakpoint?: { payload?: Question };
    sleep?: { iso?: string; targetEpochMs?: number };
    [field: string]: unknown;
  }

  /** The second argument of a task's builder. */
  export interface TaskContext {
    /** Unique to the call, and the same on every replay. */
    readonly effectId: string;
    readonly invocationKey: string;
    readonly taskId: string;
    readonly runId: string;
    readonly runDir: string;
    readonly taskDir: string;
    readonly tasksDir: string;
    readonly label?: string;
    readonly labels: string[];
    /** Stores a value in the run's folder when the step starts, and gives its path from there. */
    createBlobRef(name: string, value: unknown, options?: { asJson?: boolean }): Promise<string>;
    toTaskRelativePath(path: string): string;
  }

  export type Builder<Args> = (args: Args, taskCtx: TaskContext) => TaskDefinition | Promise<TaskDefinition>;

  export interface Task<Args = any> {
    readonly id: string;
    readonly build: Builder<Args>;
  }

  export interface TaskOptions {
    description?: string;
    labels?: string[];
    inputSchema?: Schema;
    outputSchema?: Schema;
    [field: string]: unknown;
  }

  /** Defines a task. The builder runs again on every replay, so it should only compute. */
  export function defineTask<Args = any>(id: string, builder: Builder<Args>, options?: TaskOptions): Task<Args>;
  export function defineTask(id: string, definition: TaskDefinition): Task;
  export function defineTask<Args = any>(
    task: ({ id: string } | { name: string }) & ({ run: Builder<Args> } | TaskDefinition) & TaskOptions,
  ): Task<Args>;

  /** What a gate asks. */
  export interface Question {
    question?: string;
    title?: string;
    /** By default Approve and Reject. */
    options?: readonly string[];
    [detail: string]: unknown;
  }

  /** A gate's answer. A refusal that the process does not read stops the run before its next step. */
  export interface Verdict {
    /** False for an option that starts with Reject, Abort, Cancel or No. */
    approved: boolean;
    option: string;
    response: string;
    /** The same text as `response`. */
    feedback: string;
    respondedBy: string;
  }

  /** What a shell task gives. A wrong exit code does not throw. */
  export interface ShellResult {
    success: boolean;
    exitCode: number;
    stdout: string;
    stderr: string;
  }

  export interface ReviewNote {
    note_id: number;
    discussion_id: string;
    author: string;
    body: string;
    /** An earlier text of it has been read. */
    edited?: boolean;
    file: string | null;
    line: number | null;
    /** About how much the comments before it in its thread take up in a prompt. */
    earlier_bytes: number;
    reply_command: string;
  }

  export interface FailedJob {
    /** For `read_job_log`. Absent if the pipeline failed with no job. */
    id?: number;
    name: string;
    failure_reason: string;
    excerpt: string;
  }

  /** What an event task gives. `{type: 'timeout'}` has no other field. */
  export interface PinardEvent {
    type: string;
    id: string;
    timestamp: string;
    message: string;
    project: string;
    repo: string;
    run?: string;
    mr?: number;
    iid?: number;
    url?: string;
    sha?: string;
    /** On `review_comment`. */
    notes?: ReviewNote[];
    /** On the events of failed pipelines. */
    jobs?: FailedJob[];
    /** On `pipeline_failed`. */
    attempt?: number;
    max?: number;
    /** On `pipeline_failed`, if the pipeline is a merge train's. */
    train?: boolean;
    /** On the events of tag pipelines. */
    tag?: string;
    /** On `post_merge_done`. */
    success?: boolean;
    /** On `issues_comment`. */
    author?: string;
    trusted?: boolean;
    body?: string;
    /** Absent from an operator's message. Later comments have higher ones. */
    note_id?: number;
    edited?: boolean;
  }

  export interface StepOptions {
    label?: string;
    /** Calls of one task with one key share one step. */
    key?: string;
    /** The old name of `key`. */
    stableKey?: string;
  }

  export interface ParallelOptions {
    maxConcurrency?: number;
  }

  /** The second argument of `process(inputs, ctx)`. */
  export interface ProcessContext {
    readonly runId: string;
    readonly runDir: string;
    readonly artifactsDir: string;
    /** Runs a task as one step. A failed task rejects with an `Error`. */
    task<Args>(task: Task<Args>, args?: Args, options?: StepOptions): Promise<any>;
    /** Waits for a person's answer. */
    breakpoint(question: Question | string, details?: Question): Promise<Verdict>;
    /** Waits until then: a Date, an ISO text, or milliseconds since 1970. */
    sleepUntil(time: Date | string | number, options?: StepOptions): Promise<void>;
    /** An agent task whose prompt is the payload. */
    orchestratorTask(payload: unknown, options?: StepOptions): Promise<any>;
    readonly parallel: {
      all<T>(work: Iterable<(() => T) | T>, options?: ParallelOptions): Promise<Awaited<T>[]>;
      map<Item, T>(
        items: Iterable<Item>,
        work: (item: Item, index: number) => T,
        options?: ParallelOptions,
      ): Promise<Awaited<T>[]>;
    };
    /** The time of the latest result, or of the start. It is the same on every replay, as is `Date.now()`. */
    now(): Date;
    log(...parts: unknown[]): void;
    /** Ends the run as halted, even inside a `try`. */
    halt(reason: string, payload?: unknown): never;
    /** Runs when the process returns, throws or halts, last first. It may run tasks; its errors are only logged. */
    onCleanup(cleanup: () => unknown): void;
  }
}
