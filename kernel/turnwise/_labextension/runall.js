// Run All asks once before it sends messages that already have answers.
//
// JupyterLab has no public way to pass over a cell, so the functions that its commands call are wrapped.

import { element } from './dom.js';
import { apputils, notebook, widgets } from './lab.js';

/** @import { Cell, CodeCell, ICodeCellModel } from '@jupyterlab/cells' */
/** @import { Notebook } from '@jupyterlab/notebook' */
/** @typedef {{format: number, text: string, variables?: string[]}} Answered What is saved in a cell's metadata. */

const KEY = 'turnwise_answer';
const FORMAT = 1;
const KEPT = 'Kept from an earlier run. Claude remembers it only if the conversation still has it.';
const MAGIC = /^\s*(?:%%(?:ask|btw|fix)\b[\s\S]*|(?:%(?:ask|btw|fix)\b.*\s*)+)$/i;
const BINDS = /^\s*%%?ask\s+(?:--bg\s+)?--out\b/im;
const BACKGROUND = /^\s*%%?ask\s+--bg\b/im;
const REPLAY = /^\s*%replay\b/im;
const NOT_PROSE = /^\s*[%!]|^\s*\/[\w:-]+(?:\s|$)|^# Parameters\n/;

/** @type {Record<string, (content: Notebook) => readonly Cell[]>} What each of JupyterLab's functions runs. */
const RANGES = {
  runAll: (content) => content.widgets,
  runAllAbove: (content) => content.widgets.slice(0, content.activeCellIndex),
  runAllBelow: (content) => content.widgets.slice(content.activeCellIndex),
};

/** @type {WeakSet<object>} The notebooks whose kernel has `%replay` on. */
const replaying = new WeakSet();

/** @param {import('./connection.js').Connection} connection */
export function noteAnswers(connection) {
  const { model } = connection.panel.context;
  // jupyter-server-nbmodel shows no outputs in a cell that anything has changed while it ran, so the note waits.
  /** @type {WeakMap<object, () => void>} What to do when each cell that this page has run is done. */
  const running = new WeakMap();
  const { executionScheduled, executed } = notebook.NotebookActions;
  executionScheduled.connect((_, { cell }) => running.set(cell.model, () => {}), connection.panel);
  executed.connect((_, { cell }) => {
    running.get(cell.model)?.();
    running.delete(cell.model);
  }, connection.panel);
  connection.on('replaying', ({ is_on }) => (is_on ? replaying.add(model) : replaying.delete(model)));
  connection.on('disconnected', () => replaying.delete(model));
  connection.on('answered', ({ cell: id, source, variables }) => {
    const cell = connection.isWriter && [...model.cells].find((it) => it.id === id);
    if (!cell) return;
    const write = () => cell.setMetadata(KEY, answerMetadata(source, variables)[KEY]);
    if (running.has(cell)) running.set(cell, write);
    else write();
  });
}

/**
 * @param {string} source
 * @param {string[]} [variables]
 */
export function answerMetadata(source, variables) {
  return { [KEY]: { format: FORMAT, text: fingerprint(source), ...(variables && { variables }) } };
}

export function offerToKeepAnswers() {
  /** @type {any} */
  const actions = notebook.NotebookActions;
  const { runCells } = actions;

  /**
   * @param {Notebook} content
   * @param {readonly Cell[]} cells
   * @param {any[]} rest
   * @param {() => Promise<boolean>} asUsual
   */
  function run(content, cells, rest, asUsual) {
    const answered = keepable(content, cells);
    if (!answered.length) return asUsual();
    return choose(answered).then((choice) => {
      if (choice !== 'keep' || content.isDisposed) return choice === 'again' && asUsual();
      for (const cell of answered) if (!cell.isDisposed) mark(/** @type {CodeCell} */ (cell));
      const others = cells.filter((it) => !answered.includes(it) && !it.isDisposed);
      return others.length === 0 || runCells(content, others, ...rest);
    });
  }

  for (const [name, cellsOf] of Object.entries(RANGES)) {
    const original = actions[name];
    actions[name] = (/** @type {Notebook} */ content, /** @type {any[]} */ ...rest) =>
      run(content, cellsOf(content), rest, () => original(content, ...rest));
  }
  // For the commands that restart first, and for a section of the table of contents. One cell is the user's choice.
  actions.runCells = (/** @type {Notebook} */ content, /** @type {Cell[]} */ cells, /** @type {any[]} */ ...rest) => {
    const asUsual = () => runCells(content, cells, ...rest);
    return cells.length > 1 || cells === content.widgets ? run(content, cells, rest, asUsual) : asUsual();
  };
  // The note would pass for that of an answer that is cut short.
  notebook.NotebookActions.executionScheduled.connect((_, { cell }) => cell.model.deleteMetadata(KEY));
}

/**
 * Those of the cells that are nothing but a message, and show a whole answer to it as it now reads.
 * @param {Notebook} content
 * @param {readonly Cell[]} cells
 */
function keepable({ model }, cells) {
  const isCode = (/** @type {Cell} */ cell) => cell.model.type === 'code';
  const sourceOf = (/** @type {Cell} */ cell) => cell.model.sharedModel.getSource();
  if (!model || replaying.has(model) || cells.some((it) => isCode(it) && REPLAY.test(sourceOf(it)))) return [];
  const readsProse = model.getMetadata('kernelspec')?.name === 'turnwise';
  return cells.filter(isCode).filter((cell) => {
    const [source, { outputs, isDirty, executionCount }] = [sourceOf(cell), /** @type {ICodeCellModel} */ (cell.model)];
    const isMessage = MAGIC.test(source) || (readsProse && source.trim() && !NOT_PROSE.test(source));
    if (!isMessage || BINDS.test(source)) return false;
    const shown = Array.from({ length: outputs.length }, (_, index) => outputs.get(index));
    const hasAnswer = shown.some((it) => 'text/markdown' in it.data) && !shown.some((it) => it.type === 'error');
    const noted = noteOf(cell);
    const hasEnded =
      !BACKGROUND.test(source) && (executionCount !== null || shown.some((it) => it.metadata.turnwise === 'kept'));
    return hasAnswer && (noted ? noted.text === fingerprint(source) : hasEnded && !isDirty);
  });
}

/**
 * @param {Cell} cell
 * @returns {Answered | null}
 */
function noteOf(cell) {
  const noted = cell.model.getMetadata(KEY);
  return noted?.format === FORMAT ? noted : null;
}

/** @param {Cell[]} answered */
async function choose(answered) {
  const notes = answered.map(noteOf);
  const variables = [...new Set(notes.flatMap((it) => it?.variables ?? []))].join(', ');
  const lines = [
    answered.length === 1 ? '1 message already has an answer.' : `${answered.length} messages already have answers.`,
    "Keeping them calls no model, and does not run Claude's Python again.",
    variables &&
      `That Python set ${variables}, which will be missing after a restart, and may be outdated without one.`,
    notes.some((it) => !it?.variables) && "For some of them, it is not known which variables Claude's Python set.",
    'Asking again calls the model, and replaces the answers.',
  ];
  const node = element('div', {}, ...lines.map((line) => !!line && element('p', {}, line)));
  const { Dialog, showDialog } = apputils;
  const [again, keep] = [Dialog.warnButton({ label: 'Ask again' }), Dialog.okButton({ label: 'Keep answers' })];
  const buttons = [Dialog.cancelButton(), again, keep];
  const { button } = await showDialog({ title: 'Run All', body: new widgets.Widget({ node }), buttons });
  return { [keep.label]: 'keep', [again.label]: 'again' }[button.label] ?? 'cancel';
}

/**
 * The number of the run whose answer the cell has kept, which must not be painted over its mark.
 * @param {ICodeCellModel} model
 */
export function keptRun({ outputs }) {
  const metadata = outputs.length ? outputs.get(0).metadata : {};
  return metadata.turnwise === 'kept' ? /** @type {number | null} */ (metadata.execution_count) : undefined;
}

/** @param {CodeCell} cell */
function mark({ model, outputArea }) {
  outputArea.future?.dispose(); // or an update of its status line would land on whatever now has that index
  const metadata = { turnwise: 'kept', execution_count: keptRun(model) ?? model.executionCount };
  const data = { 'text/markdown': `*${KEPT}*`, 'text/plain': KEPT };
  const outputs = model.outputs.toJSON().filter((/** @type {any} */ it) => !it.metadata?.turnwise);
  model.outputs.fromJSON([{ output_type: 'display_data', data, metadata }, ...outputs]);
  model.executionCount = null;
  // With no number, JupyterLab no longer tells that the cell has been edited.
  if (!model.getMetadata(KEY)) model.setMetadata(KEY, answerMetadata(model.sharedModel.getSource())[KEY]);
}

/**
 * FNV-1a. It tells an edit, and the metadata does not hold the message a second time.
 * @param {string} text
 */
function fingerprint(text) {
  let hash = 0x811c9dc5;
  for (const byte of new TextEncoder().encode(text.trim())) hash = Math.imul(hash ^ byte, 0x01000193);
  return (hash >>> 0).toString(16);
}
