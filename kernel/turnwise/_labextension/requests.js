// Keeps the oldest request in view: in its cell while that can be seen, and otherwise pinned above the cells.
//
// A request never takes the focus, since a key that was meant for a cell could then allow it. Once the user has gone to
// one, it keeps the focus through any redrawing, and gives it back when they answer or leave.

import { Cursor } from './cursor.js';
import { button, element } from './dom.js';
import { carryFocus, copyEntries, requestForm, sayProblem, titleOf } from './form.js';
import { widgets } from './lab.js';

/** @import { Request } from './types.d.ts' */

const MIME_TYPE = 'application/vnd.turnwise.request+json';
const SETTLE_MS = 250; // for a cell to draw its own form before one is pinned
const IS_OVER = 'This request is over. Escape goes back to the notebook.';

export class Requests {
  /** @type {Map<string, Request>} */
  #open = new Map();
  /** @type {Map<HTMLElement, string>} The outputs that stand for a request, and its id. */
  #slots = new Map();
  /** @type {Map<string, HTMLFormElement>} By request: the copy of its form that was last written in. */
  #drafts = new Map();
  /** @type {Set<Element>} The rows of buttons that are wholly in view. */
  #inView = new Set();
  /** @type {WeakMap<HTMLElement, string>} What each slot, and the pinned place, was last drawn from. */
  #drawn = new WeakMap();
  /** @type {{form: HTMLFormElement, control: HTMLElement} | null} Where the user is, if that is in a form. */
  #visit = null;
  /** @type {Cursor | null} And where they were before. */
  #cursor = null;
  #pinned = new widgets.Widget({ node: element('div', { className: 'turnwise-pinned' }) });
  #announcer = element('div', { className: 'turnwise-unseen', ariaLive: 'assertive' });
  #observer = new IntersectionObserver((entries) => this.#noteVisibility(entries), { threshold: 0.9 });
  #sizer = new ResizeObserver(() => this.#resize(this.#pinned.node.querySelector('form')?.offsetHeight ?? 0));
  #timer = 0;
  #connection;
  #keyHint;

  /**
   * @param {import('./connection.js').Connection} connection
   * @param {() => string} keyHint
   */
  constructor(connection, keyHint) {
    const { panel } = connection;
    this.#connection = connection;
    this.#keyHint = keyHint;
    const factory = { safe: true, mimeTypes: [MIME_TYPE], createRenderer: () => this.#renderer() };
    panel.content.rendermime.addFactory(factory, 0);
    const listening = new AbortController();
    const options = { capture: true, signal: listening.signal };
    document.addEventListener('focusout', (event) => this.#noteDeparture(event), options);
    document.addEventListener('focusin', (event) => this.#noteArrival(event), options);
    panel.disposed.connect(() => {
      listening.abort();
      this.#observer.disconnect();
    });
    connection.on('connected', () => panel.node.append(this.#announcer));
    connection.on('status', ({ requests }) => this.#update(requests));
    connection.on('disconnected', () => this.#update([]));
    connection.on('problem', ({ id, text }) => {
      for (const form of this.#forms(id)) sayProblem(form, text);
    });
  }

  focus() {
    const [oldest] = this.#open.keys();
    this.#pin();
    const form = this.#pinned.node.querySelector('form') ?? this.#forms(oldest).find((it) => this.#isInView(it));
    const first = form?.querySelector('input:not(.turnwise-change *), button');
    /** @type {HTMLElement | null | undefined} */ (first)?.focus();
  }

  /** @param {Request[]} requests */
  #update(requests) {
    const added = requests.filter(({ id }) => !this.#open.has(id));
    if (added.length) this.#announcer.replaceChildren(`${titleOf(added[0])}. ${this.#keyHint()}`);
    if (!requests.length) this.#announcer.replaceChildren();
    this.#open = new Map(requests.map((request) => [request.id, request]));
    for (const id of this.#drafts.keys()) if (!this.#open.has(id)) this.#drafts.delete(id);
    for (const [slot, id] of this.#slots) this.#draw(slot, this.#open.get(id));
    const pinned = this.#pinned.node.querySelector('form');
    if (pinned) this.#show(this.#open.get(pinned.name));
    this.#keepFocus();
    this.#pinSoon();
  }

  #renderer() {
    const widget = new widgets.Widget();
    widget.disposed.connect(() => {
      this.#draw(widget.node, undefined);
      this.#slots.delete(widget.node);
      this.#keepFocus();
      this.#pinSoon();
    });
    /** @param {import('@jupyterlab/rendermime').IRenderMime.IMimeModel} model */
    const renderModel = async (model) => {
      const id = String(/** @type {{id?: unknown}} */ (model.data[MIME_TYPE]).id);
      this.#slots.set(widget.node, id);
      this.#draw(widget.node, this.#open.get(id));
      this.#keepFocus();
    };
    return Object.assign(widget, { renderModel });
  }

  /**
   * Returns the form if it is new.
   * @param {HTMLElement} place
   * @param {Request | undefined} request
   */
  #draw(place, request) {
    // Its cell is named a moment later, which only the pinned form shows.
    const content = JSON.stringify(
      request && place !== this.#pinned.node ? { ...request, cell: null } : (request ?? null),
    );
    if (this.#drawn.get(place) === content) return null;
    this.#drawn.set(place, content);
    for (const row of place.querySelectorAll('.turnwise-row')) {
      this.#observer.unobserve(row);
      this.#inView.delete(row);
    }
    place.replaceChildren();
    if (!request) return null;
    const form = this.#form(request);
    place.append(form);
    for (const row of form.querySelectorAll('.turnwise-row')) this.#observer.observe(row);
    return form;
  }

  /** @param {Request} request */
  #form(request) {
    const { id } = request;
    /** @type {import('./form.js').Answer} */
    const answer = (action, fields) => {
      this.#connection.send('answer', { id, action, ...fields });
      this.#leave();
    };
    const { rendermime } = this.#connection.panel.content;
    const form = requestForm(request, { answer, rendermime, keyHint: this.#keyHint() });
    const draft = this.#drafts.get(id);
    if (draft) copyEntries(draft, form);
    form.addEventListener('input', () => {
      this.#drafts.set(id, form);
      for (const copy of this.#forms(id)) if (copy !== form) copyEntries(form, copy);
    });
    form.addEventListener('keydown', (event) => event.key === 'Escape' && this.#leave());
    return form;
  }

  /** @param {FocusEvent} event */
  #noteDeparture({ target, relatedTarget }) {
    if (this.#formAround(relatedTarget) && !this.#visit) {
      this.#cursor = new Cursor(this.#connection.panel, /** @type {Element} */ (target));
    }
  }

  /** @param {FocusEvent} event */
  #noteArrival({ target }) {
    const form = this.#formAround(target);
    if (this.#visit && !form) this.#pinSoon();
    this.#visit = form && { form, control: /** @type {HTMLElement} */ (target) };
    if (!form) this.#cursor = null;
  }

  #leave() {
    if (!this.#visit) return;
    const cursor = this.#cursor ?? new Cursor(this.#connection.panel, null);
    this.#visit = null;
    this.#pinSoon();
    void cursor.restore();
  }

  /** An element that is removed takes the focus with it. The rest of a sentence must not go to the notebook. */
  #keepFocus() {
    if (!this.#visit || document.activeElement !== document.body || this.#connection.panel.isDisposed) return;
    const { form, control } = this.#visit;
    const request = this.#open.get(form.name);
    this.#show(request);
    if (!request) {
      sayProblem(form, IS_OVER);
      this.#pinned.node.append(form);
      this.#drawn.delete(this.#pinned.node);
      this.#makeRoomFor(form);
    }
    carryFocus(control, form, /** @type {HTMLFormElement} */ (this.#pinned.node.querySelector('form')));
  }

  /** @param {IntersectionObserverEntry[]} entries */
  #noteVisibility(entries) {
    for (const { target, intersectionRatio } of entries) {
      if (intersectionRatio >= 0.9) this.#inView.add(target);
      else this.#inView.delete(target);
    }
    this.#keepFocus();
    this.#pinSoon();
  }

  #pinSoon() {
    this.#timer ||= window.setTimeout(() => this.#pin(), SETTLE_MS);
  }

  #pin() {
    window.clearTimeout(this.#timer);
    this.#timer = 0;
    if (this.#connection.panel.isDisposed || this.#pinned.node.contains(document.activeElement)) return;
    const [oldest] = this.#open.values();
    const isInItsCell = this.#forms(oldest?.id).some((it) => !this.#pinned.node.contains(it) && this.#isInView(it));
    this.#show(isInItsCell ? undefined : oldest);
  }

  /** @param {Request | undefined} request */
  #show(request) {
    const form = this.#draw(this.#pinned.node, request);
    if (form && request && [...this.#connection.panel.context.model.cells].some((it) => it.id === request.cell)) {
      const jump = button('Go to its cell', () => this.#jumpTo(request));
      form.querySelector('.turnwise-hint')?.before(jump);
    }
    if (form) this.#makeRoomFor(form);
    if (!request) this.#resize(0);
  }

  /** @param {HTMLFormElement} form */
  #makeRoomFor(form) {
    if (!this.#pinned.parent) this.#connection.panel.contentHeader.addWidget(this.#pinned);
    this.#sizer.observe(form);
  }

  /**
   * The header is a box layout, which takes its size from `min-height` alone.
   * @param {number} height
   */
  #resize(height) {
    if (!height) this.#sizer.disconnect();
    this.#pinned.node.style.minHeight = `${height}px`;
    this.#pinned.parent?.fit();
  }

  /** @param {Request} request */
  async #jumpTo(request) {
    const { content } = this.#connection.panel;
    const index = content.widgets.findIndex((cell) => cell.model.id === request.cell);
    if (index < 0) return;
    this.#leave();
    await content.scrollToItem(index, 'end');
    await content.scrollToItem(index, 'end'); // the first can miss, while the heights on the way are estimates
    this.#pinSoon();
  }

  /** @param {string | undefined} id */
  #forms(id) {
    const places = [this.#pinned.node, ...this.#slots.keys()];
    return places.flatMap((place) => [...place.querySelectorAll('form')]).filter((form) => form.name === id);
  }

  /** @param {EventTarget | null} target */
  #formAround(target) {
    if (!(target instanceof Element && this.#connection.panel.node.contains(target))) return null;
    return /** @type {HTMLFormElement | null} */ (target.closest('.turnwise-request'));
  }

  /** @param {HTMLFormElement} form */
  #isInView(form) {
    return [...form.querySelectorAll('.turnwise-row')].some((row) => this.#inView.has(row));
  }
}
