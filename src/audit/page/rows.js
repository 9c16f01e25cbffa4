// The log's rows, with a key's timers between them. Only those in sight are in the document.

/** @typedef {{row?: Row, step?: Step, missing?: number}} Line */

const LINE_HEIGHT = 22;
const WIDEST_COLUMN = 60;

/**
 * Files may have different columns, so this is their union.
 * @return {{names: string[], cellsOf: (row: Row) => string[]}}
 */
function logColumns() {
    if (audit.is_recording) {
        return {names: ['pid', 'tid', 'values'], cellsOf: row => row.cells};
    }
    /** @type {Map<string, string>} */
    const names = new Map();
    const ids = new Map(audit.origins.map(({id, columns}) => {
        const own = columns.length ? columns : ['JSON'];
        // Columns that no rule reads may share a name.
        const keys = own.map(
            (name, i) => `${own.slice(0, i).filter(other => other === name).length} ${name}`);
        keys.forEach((key, i) => names.set(key, own[i]));
        return [id, keys];
    }));
    const places = new Map(
        [...ids].map(([id, keys]) => [id, [...names.keys()].map(key => keys.indexOf(key))]));
    return {
        names: [...names.values()],
        cellsOf: row => (places.get(Number(row.origin)) || []).map(place => row.cells[place] || '')
    };
}

/**
 * @param {Row} row
 * @return {string[]}
 */
function labelsOf(row) {
    return row.labels.map(label => audit.events[label].name).filter(isNamedEvent);
}

/**
 * @param {Row} row
 * @return {string|undefined}
 */
function placeOf(row) {
    const origin = originsById.get(Number(row.origin));
    return origin && `${origin.file}:${row.line}`;
}

class RowsView {
    /** @param {Monitor} monitor */
    constructor(monitor) {
        const [option, box] =
            checkbox('Only those of this key', () => this.step && this.show(this.step, true));

        this.monitor = monitor;
        this.onlyOwn = box;
        this.columns = logColumns();
        /** @type {Line[]} */
        this.lines = [];
        /** @type {Map<number|undefined, Step>} */
        this.stepsByRow = new Map(monitor.steps.map(step => [step.row, step]));
        this.place = html('span', {class: 'note'});
        this.body = html('div', {class: 'lines'});
        const heads = ['', 'row', 't', 'events', ...this.columns.names];
        this.scroller = html(
            'div', {class: 'scroller', tabindex: 0},
            html('div', {class: 'line head'}, ...heads.map(name => html('span', {}, name))),
            this.body);
        this.scroller.style.setProperty('--columns', this.widths(heads));
        this.scroller.onscroll = () => this.draw();
        this.element =
            card('Rows', {id: 'rows'}, html('span', {}, this.place, option), this.scroller);
    }

    /**
     * @param {Row} row
     * @return {string[]}
     */
    textsOf(row) {
        return [
            String(row.number), audit.duration ? seconds(row.time) : '', labelsOf(row).join(' '),
            ...this.columns.cellsOf(row)
        ];
    }

    /**
     * @param {string[]} heads
     * @return {string}
     */
    widths(heads) {
        const widths = heads.slice(1).map(name => name.length);
        for (const row of audit.rows) {
            this.textsOf(row).forEach((text, i) => widths[i] = Math.max(widths[i], text.length));
        }
        const sizes = widths.map(
            (width, i) =>
                `${(i + 1 < widths.length ? Math.min(width, WIDEST_COLUMN) : width) + 3}ch`);
        return `3ch ${sizes.join(' ')} 1fr`;
    }

    /** @param {Key} key */
    arrange(key) {
        const own = new Map(key.steps.map(step => [step.row, step]));
        const timed = key.steps.filter(step => !step.row).reverse();
        const showsAll = !this.onlyOwn.checked;
        let last = 0;
        /** @type {(upTo: number) => void} */
        const skip = upTo => {
            if (showsAll && upTo > last) {
                this.lines.push({missing: upTo - last});
            }
            last = Math.max(last, upTo);
        };
        /** @type {(upTo: number) => void} */
        const reach = upTo => {
            for (let step; (step = timed[timed.length - 1]) && Number(step.rows_before) <= upTo;
                 timed.pop()) {
                skip(Number(step.rows_before));
                this.lines.push({step});
            }
            skip(upTo);
        };

        key.steps.filter(step => step.flag).forEach(step => own.set(step.row, step));
        this.lines = [];
        for (const row of audit.rows.filter(({number}) => showsAll || own.has(number))) {
            reach(row.number - 1);
            this.lines.push({row, step: own.get(row.number)});
            last = row.number;
        }
        reach(summary.rows);
        this.body.style.height = `${this.lines.length * LINE_HEIGHT}px`;
    }

    /**
     * @param {Line} line
     * @return {boolean}
     */
    isCurrent({row, step}) {
        return Boolean(this.step) &&
            (row ? row.number === (this.step && this.step.row) : step === this.step);
    }

    /**
     * @param {Line} line
     * @return {HTMLElement}
     */
    drawLine(line) {
        const {row, step, missing = 0} = line;
        if (!row && !step) {
            return html(
                'div', {class: 'line missing'},
                html('span', {class: 'wide'}, `${counted(missing, 'row')} left out`));
        }
        const target = step || (row && this.stepsByRow.get(row.number));
        const kinds = [
            'line', step ? 'own' : 'other', row ? '' : 'timed',
            this.isCurrent(line) ? 'current' : ''
        ];
        const texts =
            row ? this.textsOf(row) : ['', step && audit.duration ? seconds(step.time) : ''];
        return html(
            'a', {
                class: kinds.join(' '),
                href: target && addressOf(this.monitor, target),
                'data-row': row && row.number,
                tabindex: -1,
                draggable: 'false'
            },
            html('span', {class: 'flagged'}, step && step.flag && '⚑'),
            ...texts.map(text => html('span', {title: text.length > WIDEST_COLUMN && text}, text)),
            !row && step && html('span', {class: 'wide'}, causeOf(this.monitor, step)),
            row && row.is_cut && html('span', {class: 'cut'}, '(cut)'));
    }

    draw() {
        const first = Math.max(Math.floor(this.scroller.scrollTop / LINE_HEIGHT) - 10, 0);
        const count = Math.ceil(this.scroller.clientHeight / LINE_HEIGHT) + 20;
        this.body.style.paddingTop = `${first * LINE_HEIGHT}px`;
        refill(
            this.body, ...this.lines.slice(first, first + count).map(line => this.drawLine(line)));
    }

    /**
     * @param {Step} step
     * @param {boolean} rearranges
     */
    show(step, rearranges = false) {
        if (rearranges || !this.step || this.step.key !== step.key) {
            this.arrange(step.key);
        }
        this.step = step;

        const row = rowsByNumber.get(Number(step.row));
        const y = this.lines.findIndex(line => this.isCurrent(line)) * LINE_HEIGHT;
        const {scrollTop, clientHeight} = this.scroller;
        if (y < scrollTop + LINE_HEIGHT || y > scrollTop + clientHeight - 3 * LINE_HEIGHT) {
            this.scroller.scrollTop =
                LINE_HEIGHT * Math.round((y - clientHeight / 2) / LINE_HEIGHT + 1);
        }
        refill(this.place, [row && placeOf(row), clock(step.time)].filter(Boolean).join(' · '));
        this.draw();
    }
}
