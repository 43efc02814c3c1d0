// Building elements. Strings become text nodes, so nothing from the kernel is ever read as HTML.

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @param {(Node | string | false)[]} children
 * @returns {HTMLElementTagNameMap[K]}
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== false));
  return made;
}

/**
 * @param {string} label
 * @param {() => unknown} action
 */
export function button(label, action, className = '') {
  return element('button', { type: 'button', className: `turnwise-button ${className}`, onclick: action }, label);
}
