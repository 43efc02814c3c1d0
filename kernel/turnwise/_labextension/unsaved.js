// Putting back the text of a cell that was run, but not saved, before a reload. The kernel has the text. This tab's
// own storage says where the cell stood, and which version of the file it was typed into.

/** @import { Panel, Repaint } from './types.d.ts' */
/** @typedef {{version: string, ran: string[], order: string[]}} Runs */

/** @type {WeakMap<object, Unsaved>} By document, which several views can share. */
const documents = new WeakMap();

export class Unsaved {
  /** @type {Map<string, string | undefined>} The cells that may yet be put back, with their text in the file. */
  #lost = new Map();
  #context;
  #key;

  /** @param {Panel} panel */
  static of({ context }) {
    const unsaved = documents.get(context) ?? new Unsaved(context);
    documents.set(context, unsaved);
    return unsaved;
  }

  /** @param {Panel['context']} context */
  constructor(context) {
    this.#context = context;
    this.#key = keyOf(context);
    void context.ready.then(() => {
      const runs = this.#runs();
      runs.ran = runs.ran.filter((id) => runs.order.includes(id)); // the others were deleted
      for (const id of runs.ran) this.#lost.set(id, this.#cell(id)?.getSource());
      this.#store(runs);
      context.model.cells.changed.connect(() => this.#store(this.#runs()));
    });
    context.pathChanged.connect(() => this.#followRename());
    context.disposed.connect(() => sessionStorage.removeItem(this.#key)); // closed, so saved or else discarded
  }

  /** @param {string} id */
  noteRun(id) {
    const runs = this.#runs();
    this.#lost.delete(id); // the kernel's text is now the older one
    this.#store({ ...runs, ran: [...new Set([...runs.ran, id])] });
  }

  /**
   * Once, and only if the cell has not been touched since the page was loaded.
   * @param {Repaint} repaint
   */
  restore({ cell: id, source }) {
    const [loaded, cell, doc] = [this.#lost.get(id), this.#cell(id), this.#context.model.sharedModel];
    if (!this.#lost.delete(id) || cell?.getSource() !== loaded || loaded === source) return;
    if (cell) return cell.setSource(source);
    const ids = doc.cells.map((it) => it.id);
    doc.insertCell(placeAmong(ids, id, this.#runs().order), { id, cell_type: 'code', source });
  }

  /**
   * With the cells' order as it is now. One that has not been put back yet keeps its place in it.
   * @param {Runs} runs
   */
  #store(runs) {
    if (!runs.ran.length || !canBePutBack(this.#context)) return sessionStorage.removeItem(this.#key);
    const order = this.#context.model.sharedModel.cells.map((cell) => cell.id);
    for (const [id, loaded] of this.#lost) {
      if (loaded !== undefined) continue;
      if (order.includes(id)) this.#lost.delete(id);
      else order.splice(placeAmong(order, id, runs.order), 0, id);
    }
    sessionStorage.setItem(this.#key, JSON.stringify({ ...runs, order }));
  }

  #followRename() {
    const stored = sessionStorage.getItem(this.#key);
    sessionStorage.removeItem(this.#key);
    this.#key = keyOf(this.#context);
    if (stored) sessionStorage.setItem(this.#key, stored);
  }

  /** @returns {Runs} None if the file has changed since, by a save or in any other way. */
  #runs() {
    const version = versionOf(this.#context);
    const runs = JSON.parse(sessionStorage.getItem(this.#key) ?? 'null');
    return runs?.version === version && runs.order ? runs : { version, ran: [], order: [] };
  }

  /** @param {string} id */
  #cell(id) {
    return this.#context.model.sharedModel.cells.find((cell) => cell.id === id);
  }
}

/** @param {Panel['context']} context */
function keyOf(context) {
  return `turnwise:${context.path}`;
}

/**
 * The index that puts a cell just below the nearest of `ids` that stood above it.
 * @param {string[]} ids
 * @param {string} id
 * @param {string[]} formerOrder
 */
export function placeAmong(ids, id, formerOrder) {
  if (!formerOrder.includes(id)) return ids.length;
  const above = formerOrder.slice(0, formerOrder.indexOf(id)).reverse();
  return ids.indexOf(above.find((it) => ids.includes(it)) ?? '') + 1;
}

/**
 * A text notebook holds no cell ids, and nor does one from before format 4.5. They get new ones at every load.
 * @param {Panel['context']} context
 */
export function hasStableIds(context) {
  return context.model.nbformatMinor >= 5 && !isText(context);
}

/**
 * Whether jupytext keeps it as a script or as Markdown alone.
 * @param {Panel['context']} context
 */
export function isText(context) {
  return !/\.ipynb$/i.test(context.path) && !isPaired(context);
}

/**
 * Whether jupytext keeps an .ipynb file for it too.
 * @param {Panel['context']} context
 */
export function isPaired(context) {
  return /\bipynb\b/.test(context.model.getMetadata('jupytext')?.formats ?? '');
}

/**
 * A shared document is kept by the server, so a reload loses nothing of it.
 * @param {Panel['context']} context
 */
export function canBePutBack(context) {
  return hasStableIds(context) && !context.model.collaborative;
}

/** @param {Panel['context']} context */
export function versionOf(context) {
  return context.contentsModel?.last_modified ?? '';
}
