// One request as a form. The same form is drawn in its cell and pinned above the cells.

import { button, element } from './dom.js';
import { MARKDOWN } from './markdown.js';
import { changeView, diff, leftOutOf } from './review.js';

/** @import { IRenderMimeRegistry } from '@jupyterlab/rendermime' */
/** @import { Question, Request } from './types.d.ts' */
/** @typedef {(action: string, fields?: object) => void} Answer */

const ARMING_MS = 400; // a click that comes sooner was aimed at whatever was there before

/**
 * @param {Request} request
 * @param {{answer: Answer, rendermime: IRenderMimeRegistry, keyHint: string}} surroundings
 */
export function requestForm(request, { answer, rendermime, keyHint }) {
  const details = element(
    'div',
    { className: 'turnwise-details', id: `turnwise-${Math.random().toString(36).slice(2)}` },
    element('b', {}, request.title),
    ...request.warnings.map((warning) => element('div', { className: 'turnwise-warning' }, `⚠ ${warning}`)),
    body(request, rendermime),
    element('div', { className: 'turnwise-aside' }, request.footnote),
  );
  const form = element('form', { className: 'turnwise-request', name: request.id, tabIndex: -1 }, details);
  form.ariaLabel = titleOf(request);
  form.setAttribute('aria-describedby', details.id);
  // Shift+Tab goes to it, so that a long one can be scrolled.
  Object.assign(details, { tabIndex: 0, role: 'group', ariaLabel: 'Details' });
  const controls = (request.questions.length ? addQuestions : addApproval)(form, request, answer);
  const hint = element('span', { className: 'turnwise-aside turnwise-hint' }, keyHint);
  form.append(
    element('div', { className: 'turnwise-row' }, ...controls, hint),
    element('div', { className: 'turnwise-problem', role: 'alert' }),
  );
  keepFromTheNotebook(form);
  return form;
}

/** @param {Request} request */
export function titleOf(request) {
  return request.title || 'Claude asks';
}

/**
 * Moves the focus from a field to the same one in another form of that request. From a button it goes to the form
 * itself, since the buttons may have changed.
 * @param {HTMLElement} control
 * @param {HTMLFormElement} from
 * @param {HTMLFormElement} to
 */
export function carryFocus(control, from, to) {
  const field = /** @type {HTMLInputElement} */ (control);
  const copy = to.querySelectorAll('input')[[...from.querySelectorAll('input')].indexOf(field)];
  (copy ?? to).focus({ preventScroll: true });
  if (copy?.type === 'text') copy.setSelectionRange(field.selectionStart, field.selectionEnd);
}

/**
 * What has been typed and ticked, between two forms of one request.
 * @param {HTMLFormElement} from
 * @param {HTMLFormElement} to
 */
export function copyEntries(from, to) {
  const copies = to.querySelectorAll('input');
  for (const [index, field] of from.querySelectorAll('input').entries()) {
    const { value, checked } = field;
    if (!field.closest('.turnwise-change')) Object.assign(copies[index], { value, checked }); // those keep their own
  }
}

/**
 * @param {HTMLFormElement} form
 * @param {string} text
 */
export function sayProblem(form, text) {
  form.querySelector('.turnwise-problem')?.replaceChildren(text);
}

/**
 * The notebook would make the form's cell the active one, and take letters, arrows and Enter for its commands.
 * @param {HTMLFormElement} form
 */
function keepFromTheNotebook(form) {
  for (const type of ['mousedown', 'dblclick', 'focusin', 'keydown']) {
    form.addEventListener(type, (event) => event.stopPropagation());
  }
  // On each one, since the notebook's shortcuts match the focused element itself, and look no further.
  const mark = () => {
    for (const it of form.querySelectorAll('input, button, a, [tabindex]')) {
      it.setAttribute('data-lm-suppress-shortcuts', 'true');
    }
  };
  form.dataset.lmSuppressShortcuts = 'true';
  form.addEventListener('focusin', mark);
}

/**
 * @param {Request} request
 * @param {IRenderMimeRegistry} rendermime
 */
function body(request, rendermime) {
  const { body: text, markdown, is_diff, changes, rest } = request;
  if (changes.length)
    return element('div', {}, ...changes.map((it) => changeView(request, it)), rest !== '' && diff(rest));
  if (!markdown) return text !== '' && (is_diff ? diff(text) : element('pre', {}, text));
  const renderer = rendermime.createRenderer(MARKDOWN);
  const model = rendermime.createModel({ data: { [MARKDOWN]: markdown }, trusted: false });
  void renderer.renderModel(model).then(() => rendermime.latexTypesetter?.typeset(renderer.node));
  return renderer.node;
}

/**
 * A button that a stray click cannot press: not one in the first moment, and not the second of a double click.
 * @param {string} label
 * @param {() => unknown} action
 */
function guardedButton(label, action, className = '') {
  const made = button(label, action, className);
  made.ariaDisabled = 'true';
  setTimeout(() => made.removeAttribute('aria-disabled'), ARMING_MS);
  made.onclick = ({ detail: clicks }) => (clicks === 0 || (clicks === 1 && !made.ariaDisabled)) && action();
  return made;
}

/**
 * @param {HTMLFormElement} form
 * @param {Request} request
 * @param {Answer} answer
 */
function addApproval(form, request, answer) {
  const reason = element('input', { type: 'text', placeholder: request.reason_hint, ariaLabel: request.reason_hint });
  const deny = () => answer('deny', { reason: reason.value });
  const [yes, no] = request.is_yes_or_no ? ['Yes', 'No'] : ['Allow', 'Deny'];
  const allow = request.needs_a_cell
    ? [element('span', {}, 'Run %wait to allow this: it can run only while a cell waits.')]
    : [
        guardedButton(yes, () => answer('allow', { left_out: leftOutOf(request) }), 'turnwise-primary'),
        request.always &&
          guardedButton('Always in this conversation', () => answer('always', { left_out: leftOutOf(request) })),
      ];
  form.onsubmit = (event) => {
    event.preventDefault();
    if (reason.value.trim()) deny();
  };
  return [...allow, button(no, deny), request.reason_hint !== '' && reason];
}

/**
 * @param {HTMLFormElement} form
 * @param {Request} request
 * @param {Answer} answer
 */
function addQuestions(form, request, answer) {
  const fields = request.questions.map(questionField);
  const submit = element('button', { type: 'submit', className: 'turnwise-button turnwise-primary' }, 'Answer');
  form.firstElementChild?.append(...fields.map((field) => field.node));
  form.onsubmit = (event) => {
    event.preventDefault();
    answer('answer', { answers: fields.map((field) => field.value()) });
  };
  return [submit, button('Deny', () => answer('deny'))];
}

/**
 * @param {Question} question
 * @param {number} index
 */
function questionField(question, index) {
  const type = question.multiple ? 'checkbox' : 'radio';
  const boxes = question.options.map(() => element('input', { type, name: `question-${index}` }));
  const placeholder = boxes.length ? 'Or write your own answer' : 'Your answer';
  const own = element('input', { type: 'text', placeholder, ariaLabel: placeholder });
  const labels = question.options.map(({ label, description, preview }, option) =>
    element(
      'label',
      {},
      boxes[option],
      ` ${label} `,
      element('span', { className: 'turnwise-aside' }, description),
      preview !== '' && element('pre', {}, preview),
    ),
  );
  const node = element('fieldset', {}, element('legend', {}, question.text), ...labels, question.takes_text && own);
  node.oninput = ({ target }) => {
    if (question.multiple) return;
    if (target !== own) own.value = '';
    else for (const box of boxes) box.checked = false;
  };
  const value = () => ({ chosen: boxes.flatMap((box, option) => (box.checked ? [option] : [])), text: own.value });
  return { node, value };
}
