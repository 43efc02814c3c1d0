// What the kernel sends. docs/architecture.md describes the protocol.

import type { IOutput } from '@jupyterlab/nbformat';

export type Panel = import('@jupyterlab/notebook').NotebookPanel;

export interface Question {
  text: string;
  options: { label: string; description: string; preview: string }[];
  multiple: boolean;
  takes_text: boolean;
}

export interface Change {
  key: string;
  /** Where it is shown. For a new cell, that is the one above. */
  cell: string;
  title: string;
  diff: string;
}

export interface Request {
  id: string;
  cell: string | null;
  title: string;
  warnings: string[];
  body: string;
  /** The body, where it is prose. */
  markdown: string;
  is_diff: boolean;
  /** With `rest`, the body in parts that can be left out. */
  changes: Change[];
  rest: string;
  footnote: string;
  is_yes_or_no: boolean;
  always: boolean;
  reason_hint: string;
  needs_a_cell: boolean;
  questions: Question[];
}

export interface Status {
  state: string;
  colour: string;
  facts: string[];
  warning: string;
  line: string;
  can_stop: boolean;
  requests: Request[];
  /** The page that may tidy a shared document. */
  writer: string;
}

export interface Repaint {
  /** The id of the request that ran the cell. */
  run: string;
  /** The page that gets these outputs from JupyterLab itself, if any. */
  owner: string;
  path: string;
  cell: string;
  source: string;
  /** It differs from `source` if the cell was edited after it ran, and then pasted. */
  pasted_source: string;
  is_whole: boolean;
  /** The page that may write these outputs to a shared document. */
  writer: string;
  by_server: boolean;
  /** They have changed since the cell ended, which a server that ran it has not heard. */
  has_late_output: boolean;
  count: number | null;
  running: boolean;
  length: number;
  outputs: Record<string, IOutput>;
}

/** What a cell showed before an edit, which an undo gives back. */
export interface Run {
  outputs: IOutput[];
  execution_count: number | null;
  trusted: boolean;
}

export type Edit =
  | { op: 'insert'; id: string; after: string | null; type: string; source: string; rest?: object }
  | { op: 'replace'; id: string; source: string; run?: Run | null }
  | { op: 'move'; id: string; after: string | null }
  | { op: 'delete'; id: string };

export interface Events {
  connected: object;
  greeted: object;
  disconnected: object;
  roll_call: object;
  closed: object;
  status: Status;
  problem: { id: string; text: string };
  repaint: Repaint;
  /** `variables` are those that Claude's Python set. */
  answered: { cell: string; source: string; variables: string[] };
  replaying: { is_on: boolean };
  /** The outputs that have changed, by index, of a message that the box sent while a cell ran. */
  box: { cell: string; running: boolean; outputs: Record<string, IOutput> };
  call: { page: string; id: string; op: string; arguments: object };
}
