// Keeps the oldest request in view: in its cell while that can be seen, and otherwise pinned above the cells.

import { button, element } from './dom.js';
import { requestForm } from './form.js';
import { widgets } from './lab.js';

/** @import { Request } from './types.d.ts' */

const MIME_TYPE = 'application/vnd.turnwise.request+json';
const SETTLE_MS = 250; // for a cell to draw its own form before one is pinned

export class Requests {
  /** @type {Map<string, Request>} */
  #open = new Map();
  /** @type {Map<HTMLElement, string>} The outputs that stand for a request, and its id. */
  #slots = new Map();
  /** @type {Set<Element>} The rows of buttons that are wholly in view. */
  #inView = new Set();
  /** @type {WeakMap<HTMLElement, string>} What each slot, and the pinned place, was last drawn from. */
  #drawn = new WeakMap();
  #pinned = new widgets.Widget({ node: element('div', { className: 'turnwise-pinned' }) });
  #observer = new IntersectionObserver((entries) => this.#noteVisibility(entries), { threshold: 0.9 });
  #sizer = new ResizeObserver(() => this.#resize(this.#pinned.node.querySelector('form')?.offsetHeight ?? 0));
  #timer = 0;
  #connection;

  /** @param {import('./connection.js').Connection} connection */
  constructor(connection) {
    this.#connection = connection;
    const factory = { safe: true, mimeTypes: [MIME_TYPE], createRenderer: () => this.#renderer() };
    connection.panel.content.rendermime.addFactory(factory, 0);
    connection.panel.disposed.connect(() => this.#observer.disconnect());
    connection.on('status', ({ requests }) => this.#update(requests));
    connection.on('disconnected', () => this.#update([]));
    connection.on('problem', ({ id, text }) => {
      for (const form of this.#forms(id)) form.querySelector('.turnwise-problem')?.replaceChildren(text);
    });
  }

  get hasAny() {
    return this.#open.size > 0;
  }

  /** A request never takes the focus by itself: a key meant for a cell could then allow it. */
  focus() {
    const [oldest] = this.#open.keys();
    this.#pin();
    const form = this.#pinned.node.querySelector('form') ?? this.#forms(oldest).find((it) => this.#isInView(it));
    /** @type {HTMLElement | null | undefined} */ (form?.querySelector('input, button'))?.focus();
  }

  /** @param {Request[]} requests */
  #update(requests) {
    for (const { id } of requests) if (!this.#open.has(id)) this.#connection.send('seen', { id });
    this.#open = new Map(requests.map((request) => [request.id, request]));
    this.#connection.panel.toggleClass('turnwise-asking', this.hasAny);
    for (const [slot, id] of this.#slots) this.#draw(slot, this.#open.get(id));
    if (!this.#open.has(this.#pinned.node.querySelector('form')?.name ?? '')) this.#show(undefined);
    this.#pinSoon();
  }

  #renderer() {
    const widget = new widgets.Widget();
    widget.disposed.connect(() => {
      this.#draw(widget.node, undefined);
      this.#slots.delete(widget.node);
      this.#pinSoon();
    });
    /** @param {import('@jupyterlab/rendermime').IRenderMime.IMimeModel} model */
    const renderModel = async (model) => {
      const id = String(/** @type {{id?: unknown}} */ (model.data[MIME_TYPE]).id);
      this.#slots.set(widget.node, id);
      this.#draw(widget.node, this.#open.get(id));
    };
    return Object.assign(widget, { renderModel });
  }

  /**
   * Returns the form if it is new. One that is unchanged is left alone, with whatever has been typed in it.
   * @param {HTMLElement} place
   * @param {Request | undefined} request
   */
  #draw(place, request) {
    const content = JSON.stringify(request ?? null);
    if (this.#drawn.get(place) === content) return null;
    this.#drawn.set(place, content);
    for (const row of place.querySelectorAll('.turnwise-row')) {
      this.#observer.unobserve(row);
      this.#inView.delete(row);
    }
    place.replaceChildren();
    if (!request) return null;
    const form = requestForm(request, (action, fields) => {
      this.#connection.send('answer', { id: request.id, action, ...fields });
      this.#returnFocus(); // now, since an element that is removed takes the focus with it
    });
    form.name = request.id;
    form.addEventListener('keydown', (event) => event.key === 'Escape' && this.#returnFocus());
    place.append(form);
    for (const row of form.querySelectorAll('.turnwise-row')) this.#observer.observe(row);
    return form;
  }

  /** @param {IntersectionObserverEntry[]} entries */
  #noteVisibility(entries) {
    for (const { target, intersectionRatio } of entries) {
      if (intersectionRatio >= 0.9) this.#inView.add(target);
      else this.#inView.delete(target);
    }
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
    const { panel } = this.#connection;
    const form = this.#draw(this.#pinned.node, request);
    if (form && request?.cell) {
      const jump = button('Go to its cell', () => this.#jumpTo(request));
      form.querySelector('.turnwise-hint')?.before(jump);
    }
    if (form && !this.#pinned.parent) panel.contentHeader.addWidget(this.#pinned);
    // The header is a box layout, which takes its size from `min-height` alone.
    if (form) this.#sizer.observe(form);
    if (!request) this.#resize(0);
  }

  /** @param {number} height */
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
    content.activeCellIndex = index;
    await content.scrollToItem(index, 'end');
    await content.scrollToItem(index, 'end'); // the first can miss, while the heights on the way are estimates
    this.#returnFocus();
    this.#pinSoon();
  }

  #returnFocus() {
    const { content } = this.#connection.panel;
    content.mode = 'command';
    (content.activeCell?.node.isConnected ? content.activeCell.node : content.node).focus({ preventScroll: true });
  }

  /** @param {string | undefined} id */
  #forms(id) {
    const places = [this.#pinned.node, ...this.#slots.keys()];
    return places.flatMap((place) => [...place.querySelectorAll('form')]).filter((form) => form.name === id);
  }

  /** @param {HTMLFormElement} form */
  #isInView(form) {
    return [...form.querySelectorAll('.turnwise-row')].some((row) => this.#inView.has(row));
  }
}
