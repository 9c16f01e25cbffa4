// One monitor's page: the controls, and the views that they keep in step.

/**
 * @param {Monitor} monitor
 * @param {Step} [step]
 * @return {string}
 */
function addressOf(monitor, step) {
    return `#${audit.monitors.indexOf(monitor)}${step ? `/${step.serial}` : ''}`;
}

/**
 * @param {Monitor} monitor
 * @param {number} width
 * @param {number} height
 * @return {Plot}
 */
function wholeLogPlot(monitor, width, height) {
    return monitor.model ? probabilityPlot(monitor, monitor.model.threshold, width, height + 16) :
                           countPlot(monitor.flag_series, flagNoun(monitor), width, height);
}

/**
 * @param {Monitor} monitor
 * @return {string}
 */
function tallyOf(monitor) {
    const {raised = 0, pending = 0} = summary.monitors[monitor.name] || {};
    const doubtful = monitor.flag_count - raised;
    const hasKeys = monitor.keys.some(key => key.text);
    return [
        counted(raised, flagNoun(monitor)),
        doubtful > 0 && `${grouped(doubtful)} ${monitor.model ? 'undecided' : 'still owed'}`,
        hasKeys && monitor.flagged_keys > 0 && `on ${counted(monitor.flagged_keys, 'key')}`,
        pending > 0 && `${grouped(pending)} pending at the end`,
    ].filter(Boolean)
        .join(', ');
}

/**
 * Empty if the page has all of it.
 * @param {Monitor} monitor
 * @return {string}
 */
function omissionsOf(monitor) {
    if (monitor.steps.length === monitor.step_count) {
        return '';
    }
    const flags = `${grouped(monitor.flags.length)} of ${grouped(monitor.flag_count)}`;
    const steps = `${grouped(monitor.steps.length)} of ${grouped(monitor.step_count)}`;
    const both = `${flags} ${flagNoun(monitor)}s and ${steps}`;
    return `This page has ${monitor.flag_count ? both : steps} steps.`;
}

/**
 * @param {Monitor} monitor
 * @return {HTMLElement}
 */
function headingOf(monitor) {
    return html(
        'header', {class: 'heading'},
        html(
            'h1', {}, html('span', {class: 'kind'}, monitor.kind), monitor.name,
            monitor.is_incomplete && chip('incomplete', 'caution')),
        html('code', {}, monitor.text),
        html(
            'p', {}, monitor.chart && monitor.chart.meaning && `${monitor.chart.meaning} `,
            html('strong', {}, `${tallyOf(monitor)}. `),
            html('span', {id: 'omissions'}, omissionsOf(monitor))));
}

class MonitorPage {
    /**
     * @param {Monitor} monitor It has a step.
     * @param {HTMLElement} parent
     */
    constructor(monitor, parent) {
        const noun = flagNoun(monitor);
        const [option, box] = checkbox(`${noun}s of this key only`, () => this.show(this.step));

        this.monitor = monitor;
        this.step =
            monitor.flags.find(isFromFocus) || monitor.steps.find(isFromFocus) || monitor.steps[0];
        this.staysOnKey = box;
        this.keys = [...monitor.keys].sort((a, b) => b.flag_count - a.flag_count);
        this.chooser = html('select', {id: 'key', 'aria-label': 'Key', title: 'Key (j, k)'});
        this.chooser.onchange = () => this.go(entranceOf(this.keys[Number(this.chooser.value)]));
        this.search = html('input', {
            id: 'search',
            type: 'search',
            placeholder: 'Find a key  /',
            'aria-label': 'Find a key'
        });
        this.search.oninput = () => this.listKeys();
        this.search.addEventListener('keydown', event => event.key === 'Enter' && this.takeFound());
        this.buttons = [
            ['Home', '⇤', 'First step (Home)'],
            ['ArrowLeft', '← Back', 'Previous step (←)'],
            ['ArrowRight', 'Step →', 'Next step (→)'],
            ['End', '⇥', 'Last step (End)'],
            ['p', '⚑ Previous', `Previous ${noun} (p)`],
            ['n', `⚑ Next ${noun}`, `Next ${noun} (n)`],
        ].map(([key, text, title]) => {
            const button = html('button', {value: key, title, 'aria-label': title}, text);
            button.onclick = () => this.go(this.moves().get(key));
            return button;
        });
        this.counter = html('span', {id: 'counter', class: 'note'});
        this.caption = html('div', {id: 'caption', 'aria-live': 'polite'});
        this.state = html('div', {class: 'details'});
        this.chart = monitor.chart && new ChartView(monitor.chart);
        this.timeline = new TimelineView(monitor);
        this.rows = new RowsView(monitor);
        this.strip = wholeLogPlot(monitor, Math.max(parent.clientWidth * 0.38, 320), 56);
        this.strip.element.onclick = event => this.go(this.nearest(event));
        this.cursor = svg('line', {class: 'cursor', y1: 0, y2: this.strip.bottom + 4});
        this.strip.element.append(this.cursor);
        this.lay(parent, option);
    }

    /**
     * @param {HTMLElement} parent
     * @param {HTMLElement} option
     */
    lay(parent, option) {
        const hasKeys = this.keys[0].text !== '';
        const state = card('After this step', {id: 'state'}, null, this.state);
        refill(
            parent,
            html(
                'div', {class: 'top'}, headingOf(this.monitor),
                html('div', {id: 'strip', title: 'The whole log'}, this.strip.element)),
            html(
                'div', {class: 'controls'},
                html(
                    'div', {class: 'toolbar'},
                    html('span', {class: 'group'}, ...this.buttons.slice(0, 4)),
                    html('span', {class: 'group flags'}, ...this.buttons.slice(4)),
                    hasKeys && this.chooser, this.keys.length > 10 && this.search,
                    this.keys.length > 1 && option, this.counter),
                this.caption),
            html(
                'div', {class: 'panels'}, this.chart ? this.chart.element : this.timeline.element,
                state),
            this.chart && this.timeline.element, this.rows.element);
    }

    /** @return {Key[]} */
    foundKeys() {
        return this.keys.filter(
            key => key.text.toLowerCase().includes(this.search.value.toLowerCase()));
    }

    listKeys() {
        const found = this.foundKeys();
        const listed = new Set([...found.slice(0, 500), this.step.key]);
        refill(
            this.chooser,
            ...[...listed].map(
                key => html(
                    'option',
                    {value: this.keys.indexOf(key), selected: key === this.step.key && ''},
                    shortened(key.text, 60) +
                        (key.flag_count ? `  ⚑ ${grouped(key.flag_count)}` : ''))),
            found.length > 500 &&
                html(
                    'option', {disabled: ''}, `and ${grouped(found.length - 500)} more; use Find`));
        this.search.setCustomValidity(found.length ? '' : 'No key in this page has that text.');
    }

    takeFound() {
        if (this.search.reportValidity()) {
            const found = this.foundKeys();
            this.go(entranceOf(
                found.find(key => key.text.replace(/"$/, '').endsWith(this.search.value)) ||
                found[0]));
            this.search.blur();
        }
    }

    /**
     * Where each key of the keyboard leads from here.
     * @return {Map<string, Step|undefined>}
     */
    moves() {
        const {key, place, serial} = this.step;
        const flags =
            this.monitor.flags.filter(flag => !this.staysOnKey.checked || flag.key === key);
        return new Map([
            ['Home', key.steps[0]],
            ['ArrowLeft', key.steps[place - 1]],
            ['ArrowRight', key.steps[place + 1]],
            ['End', key.steps[key.steps.length - 1]],
            ['p', flags.filter(flag => flag.serial < serial).pop()],
            ['n', flags.find(flag => flag.serial > serial)],
            ['k', entranceOf(this.keys[this.keys.indexOf(key) - 1])],
            ['j', entranceOf(this.keys[this.keys.indexOf(key) + 1])],
        ]);
    }

    /**
     * @param {MouseEvent} event
     * @return {Step}
     */
    nearest(event) {
        const {element, x} = this.strip;
        const box = element.getBoundingClientRect();
        const clicked = (event.clientX - box.left) / box.width * element.viewBox.baseVal.width;
        /** @type {(step: Step) => number} */
        const distance = step => Math.abs(x(positionOf(step)) - clicked) - (step.flag ? 10 : 0);
        return this.monitor.steps.reduce(
            (best, step) => distance(step) < distance(best) ? step : best);
    }

    /**
     * @param {KeyboardEvent} event
     * @return {boolean} Whether that key means something here.
     */
    press(event) {
        const moves = this.moves();
        if (event.key === '/') {
            (this.search.isConnected ? this.search : this.chooser).focus();
        }
        this.go(moves.get(event.key));
        return moves.has(event.key) || event.key === '/';
    }

    /** @param {Step|undefined} step */
    go(step) {
        if (step) {
            this.show(step);
            history.replaceState(null, '', addressOf(this.monitor, step));
        }
    }

    /** @param {Step} step */
    show(step) {
        const isNewKey = step.key !== this.step.key || !this.chooser.length;
        const x = this.strip.x(positionOf(step));
        const {flags} = this.monitor;
        const rank = `${grouped(flags.indexOf(step) + 1)} of ${grouped(flags.length)}`;
        const flag = step.flag ? `${flagNoun(this.monitor)} ${rank} · ` : '';

        this.step = step;
        if (isNewKey) {
            this.listKeys();
        }
        const moves = this.moves();
        for (const button of this.buttons) {
            button.disabled = [undefined, step].includes(moves.get(button.value));
        }
        furnish(this.cursor, {x1: x, x2: x}, []);
        refill(
            this.counter,
            `${flag}step ${grouped(step.ordinal)} of ${grouped(step.key.step_count)}`);
        refill(this.caption, ...caption(this.monitor, step));
        refill(this.state, ...stateOf(this.monitor, step));
        for (const view of [this.chart, this.timeline, this.rows]) {
            if (view) {
                view.show(step);
            }
        }
    }
}

/**
 * @param {Key|undefined} key
 * @return {Step|undefined}
 */
function entranceOf(key) {
    return key && (key.steps.find(step => step.flag) || key.steps[0]);
}

/**
 * @param {Step} step
 * @return {boolean}
 */
function isFromFocus(step) {
    return step.time >= audit.focus_time && (step.row || step.rows_before || 0) >= audit.focus_row;
}
