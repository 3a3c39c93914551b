// The parts of the API's JSON that the page reads.

export interface Problem {
  code: string;
  message: string;
  hint: string | null;
  detail?: string;
}

export interface PullRequest {
  repo: { name: string };
  number: number;
  url: string;
  title: string;
  state: "open" | "merged" | "closed";
  isDraft: boolean;
  head: string;
  headBranch: string;
  baseBranch: string;
  checks: "none" | "pending" | "passed" | "failed" | "unknown";
  review: "none" | "pending" | "changes_requested" | "approved";
  mergeability: "unknown" | "clean" | "blocked" | "conflict";
}

export interface Session {
  id: string;
  projectId: string;
  displayName: string | null;
  summary: string;
  kind: "worker" | "orchestrator";
  harness: string;
  sandboxed: boolean;
  host: string | null;
  state: "starting" | "running" | "exited" | "stopped" | "terminating" | "terminated";
  status: string;
  statusSince: string;
  opening: "first" | "resumed" | "fresh" | null;
  note: string | null;
  problem: Problem | null;
  needsPerson: boolean;
  isPinned: boolean;
  isTerminated: boolean;
  branch: string;
  base: string;
  baseCommit: string;
  head: string | null;
  changes: ChangeSize | null;
  report: string | null;
  after: string[];
  stackedOn: string | null;
  attempts: string[];
  land: boolean;
  isIdle: boolean;
  checkPassed: boolean | null;
  comments: number;
  startedAt: string | null;
  finishedAt: string | null;
  usage: Usage | null;
  resetsAt: string | null;
  retriesAt: string | null;
  cause: { kind: string };
  worktree: string;
  links: string[];
  portBase: number;
  prs: PullRequest[];
  issue: { number: number; url: string; title: string } | null;
  spawnedBy: string | null;
  warnings: string[];
  teardown: {
    saved: { reference: string; changedFiles: number } | null;
    commands: { command: string; failure: string | null }[];
  } | null;
  createdAt: string;
  changedAt: string;
}

export interface Usage {
  inputTokens: number | null;
  outputTokens: number | null;
  costUsd: number | null;
  hasUnpricedTokens: boolean;
  model: string | null;
  contextTokens: number | null;
  contextWindow: number | null;
}

export interface ChangeSize {
  files: number;
  added: number;
  removed: number;
}

export interface InboxItem {
  sessionId: string;
  displayName: string | null;
  type: string;
  at: string;
  message: string;
  hint: string;
  report: string | null;
  changes: ChangeSize | null;
  isNews: boolean;
}

export interface Project {
  id: string;
  path: string;
  isMissing: boolean;
  terminated: number;
  openBreakers: string[];
  notWatched: Problem | null;
}

export interface Fleet {
  sessions: Session[];
  projects: Project[];
  health: {
    damagedLines: number[];
    storeProblem: Problem | null;
    runtimeProblem: Problem | null;
    leftovers: Problem[];
    settingsProblems: Problem[];
  };
}

export interface Plan {
  sessions: Session[];
  skipped: { session: Session; error: Problem }[];
  failed: { session: Session; error: Problem }[];
}

export interface FileChange {
  path: string;
  from: string | null;
  added: number;
  removed: number;
}

export interface Diff {
  diff: string;
  files: FileChange[];
  problem: Problem | null;
}

export interface Comment {
  number: number;
  path: string;
  line: number;
  text: string;
}

export interface QueueEntry {
  sessionId: string;
  displayName: string | null;
  goal: "land" | "land_unchecked" | "check";
  at: string;
  message: string;
  error: Problem | null;
}

export interface Queue {
  checking: QueueEntry[];
  waiting: QueueEntry[];
  results: QueueEntry[];
}

export interface JournalEvent {
  type: string;
  message?: { id: number; isPrompt: boolean };
  messageId?: number;
  delivery?: string;
}

export interface Moment {
  at: string;
  what: string;
  because: string;
  cause: { kind: string };
  isTrouble: boolean;
}

export interface Agent {
  name: string;
  path: string | null;
  isDefault: boolean;
  permissions: string[];
}

export type Tone = "busy" | "ask" | "bad" | "review" | "good" | "done" | "quiet";
export type Lane = "working" | "needs" | "review" | "ready" | "done";
export type Tab = "terminal" | "diff" | "checks" | "timeline" | "pulls" | "details";
export type Child = Node | string | null | undefined | false;
