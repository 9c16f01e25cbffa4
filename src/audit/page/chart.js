// The statechart, with the states that a step left active and the transitions that it took.

class ChartView {
    /** @param {Chart} chart */
    constructor(chart) {
        const parsed = new DOMParser().parseFromString(chart.svg, 'image/svg+xml').documentElement;

        this.chart = chart;
        this.picture =
            /** @type {SVGSVGElement} */ (/** @type {Element} */ (document.adoptNode(parsed)));
        this.picture.querySelectorAll('title').forEach(title => title.remove());
        this.picture.querySelectorAll('a').forEach(link => link.replaceWith(...link.childNodes));
        this.picture.removeAttribute('height');
        this.picture.removeAttribute('width');

        // It shrinks to fit, but scrolls before its text would become unreadable.
        const {width, height} = this.picture.viewBox.baseVal;
        this.picture.style.maxWidth = `${Math.max(Math.min(1.25, 200 / height), 0.85) * width}px`;
        this.picture.style.minWidth = `${0.7 * width}px`;
        this.frame = html('div', {class: 'picture'}, this.picture);
        this.element = card(
            'Statechart', {id: 'chart'},
            legend([['active', 'active after this step'], ['taken', 'taken']]), this.frame);
    }

    /**
     * @param {string} id
     * @param {string} kind
     * @return {SVGGraphicsElement|null}
     */
    mark(id, kind) {
        /** @type {SVGGraphicsElement|null} */
        const part = this.picture.querySelector(`#${id}, #a_${id}`);
        if (part) {
            part.classList.add(kind);
        }
        return part;
    }

    /**
     * @param {number} leaf
     * @param {string} note
     * @param {number} strength
     */
    light(leaf, note, strength) {
        const node = this.mark(`s${leaf}`, 'active');
        for (let state = this.chart.states[leaf].parent; state > 0;
             state = this.chart.states[state].parent) {
            this.mark(`s${state}`, 'active');
        }
        if (!node) {
            return;
        }
        const box = node.getBBox();
        if (strength >= 0.5) {
            this.reveal(node);
        }
        node.style.setProperty('--strength', String(strength));
        if (note) {
            const width = 8 + 7 * note.length;
            const [x, y] = [box.x + box.width - width + 6, box.y - 9];
            node.append(
                svg('g', {class: 'badge'}, svg('rect', {x, y, width, height: 14, rx: 7}),
                    svg('text', {x: x + width / 2, y: y + 10.5}, note)));
        }
    }

    /**
     * Scrolls a large chart, but not the page.
     * @param {Element} node
     */
    reveal(node) {
        const [box, frame] = [node.getBoundingClientRect(), this.frame.getBoundingClientRect()];
        if (box.left < frame.left || box.right > frame.right || box.top < frame.top ||
            box.bottom > frame.bottom) {
            this.frame.scrollBy(
                (box.left + box.right - frame.left - frame.right) / 2,
                (box.top + box.bottom - frame.top - frame.bottom) / 2);
        }
    }

    /** @param {Step} step */
    show(step) {
        this.picture.querySelectorAll('.badge').forEach(badge => badge.remove());
        for (const part of this.picture.querySelectorAll('.active, .taken, .raised')) {
            part.classList.remove('active', 'taken', 'raised');
        }
        for (const [leaf, amount] of activeLeaves(step)) {
            const runs = amount > 1 ? `×${runCount(step, leaf)}` : '';
            this.light(
                leaf, step.probability ? percent(amount) : runs, step.probability ? amount : 1);
        }
        for (const [state, index, leaf] of step.taken || []) {
            const {target} = this.chart.states[state].transitions[index];
            // With hidden state, the transition may be too unlikely to raise a flag.
            const kind = target === 'Flag' && step.flag ? 'raised' : 'taken';
            this.mark(`t${state}-${index}`, kind);
            if (target && !leaf) {
                this.mark(target, kind);
            }
        }
    }
}

/**
 * Long lists of runs are not counted, but the total tells how long one of them is.
 * @param {Step} step
 * @param {number} leaf
 * @return {string}
 */
function runCount(step, leaf) {
    const counts = activeLeaves(step);
    const own = Number(counts.get(leaf));
    counts.delete(leaf);
    const others = [...counts.values()];
    const rest = step.open - others.reduce((sum, count) => sum + count, 0);
    if (own < MOST_RUNS_COUNTED || rest === own) {
        return String(own);
    }
    return others.includes(MOST_RUNS_COUNTED) ? `${own}+` : grouped(rest);
}
