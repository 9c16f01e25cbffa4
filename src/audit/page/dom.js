// Elements and text. A string only ever becomes a text node or an attribute's value.

/**
 * @typedef {Node|string|false|null|undefined} Child
 * @typedef {{[name: string]: string|number|false|undefined}} Attributes
 */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @return {T}
 */
function furnish(element, attributes, children) {
    for (const [name, value] of Object.entries(attributes)) {
        if (value !== false && value !== undefined) {
            element.setAttribute(name, String(value));
        }
    }
    for (const child of children) {
        if (child) {
            element.append(child);
        }
    }
    return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @return {HTMLElementTagNameMap[Tag]}
 */
function html(tag, attributes = {}, ...children) {
    return furnish(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @return {SVGElementTagNameMap[Tag]}
 */
function svg(tag, attributes = {}, ...children) {
    return furnish(
        document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/**
 * @param {Element} element
 * @param {Child[]} children
 */
function refill(element, ...children) {
    element.replaceChildren();
    furnish(element, {}, children);
}

/**
 * @param {string} title
 * @param {Attributes} attributes
 * @param {Child} extra It stands beside the title.
 * @param {Child[]} children
 * @return {HTMLElement}
 */
function card(title, attributes, extra, ...children) {
    return html(
        'section', {class: 'card', ...attributes}, html('header', {}, html('h2', {}, title), extra),
        ...children);
}

/**
 * @param {string[]} heads
 * @param {Child[][]} rows
 * @param {Attributes} attributes
 * @return {HTMLElement}
 */
function table(heads, rows, attributes = {}) {
    /** @type {(tag: 'td'|'th', cells: Child[]) => HTMLElement} */
    const line = (tag, cells) => html('tr', {}, ...cells.map(cell => html(tag, {}, cell)));
    return html(
        'table', attributes, heads.length > 0 && html('thead', {}, line('th', heads)),
        html('tbody', {}, ...rows.map(cells => line('td', cells))));
}

/**
 * @param {string} text
 * @param {string} kind
 * @return {HTMLElement}
 */
function chip(text, kind = '') {
    return html('span', {class: `chip ${kind}`}, text);
}

/**
 * @param {string} text
 * @param {() => void} onChange
 * @return {[HTMLElement, HTMLInputElement]}
 */
function checkbox(text, onChange) {
    const box = html('input', {type: 'checkbox'});
    box.onchange = onChange;
    return [html('label', {class: 'option'}, box, text), box];
}

/**
 * @param {number|string} count
 * @return {string}
 */
function grouped(count) {
    return count.toLocaleString('en');
}

/**
 * @param {number} count
 * @param {string} noun
 * @return {string}
 */
function counted(count, noun) {
    return `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/**
 * @param {number} time
 * @return {string}
 */
function seconds(time) {
    return `${(time / 1e9).toFixed(time < 1e15 ? 9 : 6).replace(/\.?0+$/, '')} s`;
}

/**
 * Empty unless the log has dates.
 * @param {number} time
 * @return {string}
 */
function clock(time) {
    if (audit.start_us === undefined) {
        return '';
    }
    return new Date(audit.start_us / 1e3 + time / 1e6)
        .toISOString()
        .replace('T', ' ')
        .replace(/(\.000)?Z/, ' UTC');
}

/**
 * It never rounds to impossible or to certain.
 * @param {number} share
 * @return {string}
 */
function percent(share) {
    if (share > 0 && share < 0.0005) {
        return '<0.1%';
    }
    return share >= 0.9995 && share < 1 - 1e-12 ? '>99.9%' : `${Number((100 * share).toFixed(1))}%`;
}

/**
 * @param {Value|undefined} value
 * @return {string}
 */
function shown(value) {
    if (typeof value === 'number' && !Number.isInteger(value)) {
        return String(Number(value.toPrecision(7)));
    }
    return value === null || value === undefined ? 'undefined' : String(value);
}

/**
 * @param {string} text
 * @param {number} length
 * @return {string}
 */
function shortened(text, length) {
    return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}
