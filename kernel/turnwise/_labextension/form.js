// One request as a form. The same form is drawn in its cell and pinned above the cells.

import { button, element } from './dom.js';

/** @import { Question, Request } from './types.d.ts' */
/** @typedef {(action: string, fields?: object) => void} Answer */

/**
 * @param {Request} request
 * @param {Answer} answer
 */
export function requestForm(request, answer) {
  const form = element(
    'form',
    { className: 'turnwise-request', ariaLabel: request.title || 'Claude asks' },
    element(
      'div',
      { className: 'turnwise-details' },
      element('b', {}, request.title),
      ...request.warnings.map((warning) => element('div', { className: 'turnwise-warning' }, `⚠ ${warning}`)),
      request.body !== '' && element('pre', {}, ...(request.is_diff ? diff(request.body) : [request.body])),
      element('div', { className: 'turnwise-aside' }, request.footnote),
    ),
  );
  form.dataset.lmSuppressShortcuts = 'true'; // or the notebook would take the keys
  (request.questions.length ? addQuestions : addApproval)(form, request, answer);
  form.append(element('div', { className: 'turnwise-problem', role: 'alert' }));
  return form;
}

/** @param {string} text */
function diff(text) {
  /** @type {Record<string, string>} */
  const classes = { '+': 'turnwise-added', '-': 'turnwise-removed', '@': 'turnwise-heading' };
  return text.split('\n').map((line) => element('span', { className: classes[line[0]] ?? '' }, `${line}\n`));
}

/**
 * @param {HTMLFormElement} form
 * @param {Request} request
 * @param {Answer} answer
 */
function addApproval(form, request, answer) {
  const reason = element('input', { type: 'text', placeholder: request.reason_hint });
  const deny = () => answer('deny', { reason: reason.value });
  const [yes, no] = request.is_yes_or_no ? ['Yes', 'No'] : ['Allow', 'Deny'];
  const allow = request.needs_a_cell
    ? [element('span', {}, 'Run %wait to allow this: it can run only while a cell waits.')]
    : [
        button(yes, () => answer('allow'), 'turnwise-primary'),
        request.always && button('Always in this conversation', () => answer('always')),
      ];
  form.append(row(...allow, button(no, deny), request.reason_hint !== '' && reason));
  form.onsubmit = (event) => {
    event.preventDefault();
    if (reason.value.trim()) deny();
  };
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
  form.append(
    row(
      submit,
      button('Deny', () => answer('deny')),
    ),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    answer('answer', { answers: fields.map((field) => field.value()) });
  };
}

/**
 * @param {Question} question
 * @param {number} index
 */
function questionField(question, index) {
  const type = question.multiple ? 'checkbox' : 'radio';
  const boxes = question.options.map(() => element('input', { type, name: `question-${index}` }));
  const own = element('input', {
    type: 'text',
    placeholder: boxes.length ? 'Or write your own answer' : 'Your answer',
  });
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

/** @param {(Node | false)[]} parts */
function row(...parts) {
  const hint = element('span', { className: 'turnwise-aside turnwise-hint' }, 'Alt+A to answer by keyboard');
  return element('div', { className: 'turnwise-row' }, ...parts, hint);
}
