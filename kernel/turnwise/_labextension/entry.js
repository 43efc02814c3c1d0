// One message in the box with its answer, and the tab's storage, which keeps those through a reload.

import { button, element } from './dom.js';
import { outputarea, widgets } from './lab.js';

/** @import { IOutput } from '@jupyterlab/nbformat' */
/** @import { IRenderMimeRegistry } from '@jupyterlab/rendermime' */
/**
 * @typedef {object} Stored
 * @property {string} id The cell id that the kernel knows it by.
 * @property {string} text As it is shown.
 * @property {string} code As a cell would have it.
 * @property {IOutput[]} outputs
 * @property {IOutput[]} [later] Those of the request that ran its Python, once a long cell had ended.
 * @property {string} [problem] Why the answer is missing or not whole.
 * @property {string[]} [variables] Those that Claude's Python set, if the kernel has said.
 */

const MAX_STORED = 20;
const MAX_STORED_CHARACTERS = 2_000_000; // of one entry. A tab can store about five million
const RELOADED = 'The page was reloaded before this had ended, so it may not be whole.';
const TOO_LARGE = 'This answer was too large to keep through a reload.';

export class Entry extends widgets.Panel {
  /** It went on the control channel, and nothing has yet waited to run its Python. */
  isBeside = false;
  /** The cell that it is to fix, if any. */
  fixes = '';
  #isRunning = false;
  #problem = '';
  #note = element('div', { className: 'turnwise-aside', role: 'status' });
  #keep;

  /**
   * @param {Stored} stored
   * @param {IRenderMimeRegistry} rendermime
   * @param {(entry: Entry) => void} keep
   */
  constructor({ id, text, code, outputs, later = [], problem, variables }, rendermime, keep) {
    super();
    this.cellId = id;
    this.text = text;
    this.code = code;
    this.variables = variables;
    this.addClass('turnwise-entry');
    this.addWidget(new widgets.Widget({ node: element('div', { className: 'turnwise-question' }, text) }));
    const addArea = (/** @type {IOutput[]} */ values) => {
      const model = new outputarea.OutputAreaModel({ trusted: true, values });
      const area = new outputarea.OutputArea({ model, rendermime });
      this.addWidget(area);
      return area;
    };
    this.area = addArea(outputs);
    this.laterArea = addArea(later);
    this.#keep = button('Keep as a cell', () => keep(this));
    this.addWidget(new widgets.Widget({ node: element('div', { className: 'turnwise-row' }, this.#keep, this.#note) }));
    this.end(problem);
  }

  /** The cell id of the request behind `laterArea`. */
  get laterId() {
    return `${this.cellId}-later`;
  }

  get isRunning() {
    return this.#isRunning;
  }

  /** @param {string} note What it is waiting for, if anything. */
  run(note = '') {
    [this.#isRunning, this.#problem, this.#keep.hidden] = [true, '', true];
    this.#note.textContent = note;
    this.#note.classList.remove('turnwise-problem');
  }

  /** Only a whole answer can be kept, since in a cell nothing would say that it is not. */
  end(problem = '') {
    [this.#isRunning, this.isBeside, this.#problem] = [false, false, problem];
    this.#note.textContent = problem;
    this.#note.classList.toggle('turnwise-problem', !!problem);
    const hasFailed = !!problem || this.area.model.toJSON().some((it) => it.output_type === 'error');
    this.#keep.hidden = hasFailed || !this.code.startsWith('%%ask');
  }

  /**
   * @param {Record<string, IOutput>} changed By index.
   * @param {import('@jupyterlab/outputarea').OutputArea} area
   */
  paint(changed, { model } = this.area) {
    for (const [index, output] of Object.entries(changed)) {
      if (Number(index) < model.length) model.set(Number(index), output);
      else model.add(output);
    }
  }

  /** @returns {Stored} */
  get stored() {
    const { cellId: id, text, code, variables } = this;
    const [outputs, later] = [this.area.model.toJSON(), this.laterArea.model.toJSON()];
    return { id, text, code, outputs, later, variables, problem: this.#isRunning ? RELOADED : this.#problem };
  }
}

/**
 * @param {string} path The notebook's.
 * @returns {Stored[]}
 */
export function readEntries(path) {
  return JSON.parse(sessionStorage.getItem(`turnwise-box:${path}`) ?? '[]');
}

/**
 * The storage is small, so the oldest give way.
 * @param {string} path The notebook's.
 * @param {Entry[]} entries
 */
export function writeEntries(path, entries) {
  const texts = entries.slice(-MAX_STORED).map(({ stored }) => {
    const whole = JSON.stringify(stored);
    if (whole.length <= MAX_STORED_CHARACTERS) return whole;
    return JSON.stringify({
      id: stored.id,
      text: stored.text.slice(0, 1000),
      code: '',
      outputs: [],
      problem: TOO_LARGE,
    });
  });
  sessionStorage.removeItem(`turnwise-box:${path}`);
  for (; texts.length; texts.shift()) {
    try {
      return sessionStorage.setItem(`turnwise-box:${path}`, `[${texts}]`);
    } catch {}
  }
}
