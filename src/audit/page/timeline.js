// A key's steps side by side, in lanes of events, states, timers and flags.

/**
 * A lane has a mark at a step, a bar from it to the next, or both. Each gives a strength up to 1.
 * @typedef {{label: string, kind: string, mark?: (step: Step) => number|boolean,
 *     bar?: (step: Step) => number|boolean}} Lane
 */

const LABEL_WIDTH = 190;
const STEP_WIDTH = 22;
const LANE_HEIGHT = 17;
const PROBABILITY_HEIGHT = 70;

/**
 * @param {Chart} chart
 * @return {Lane[]}
 */
function chartLanes(chart) {
    const leaves =
        [...chart.states.keys()].filter(i => !chart.states.some(state => state.parent === i));
    return [
        ...chart.events.map(
            (event, i) => /** @type {Lane} */ ({
                label: `${event.name}: ${event.text}`,
                kind: 'event',
                mark: step => step.chances ? step.chances[i] : step.events.includes(i),
            })),
        ...leaves.map(leaf => /** @type {Lane} */ ({
                          label: chart.states[leaf].name,
                          kind: 'state',
                          bar: step => Math.min(activeLeaves(step).get(leaf) || 0, 1),
                      })),
        ...chart.timers.map(
            (name, i) => /** @type {Lane} */ ({
                label: `timer ${name}`,
                kind: 'timer',
                mark: step =>
                    Number(timersFired(chart, step).includes(name)) * (step.probability ? 0.15 : 1),
                bar: step => runsOf(chart, step).some(run => run.timers[i] !== null),
            })),
    ];
}

/**
 * @param {Monitor} monitor
 * @return {Lane[]}
 */
function formulaLanes(monitor) {
    const sources = new Set(monitor.steps.flatMap(step => step.source || []));
    /** @type {Lane[]} */
    const lanes = [
        ...monitor.events.map(i => /** @type {Lane} */ ({
                                  label: audit.events[i].name,
                                  kind: 'event',
                                  mark: step => step.events.includes(i)
                              })),
        ...[...sources].map(
            name => /** @type {Lane} */ (
                {label: name, kind: 'event', mark: step => step.source === name})),
    ];
    monitor.value_names.forEach((label, i) => {
        const isTruth = monitor.steps.some(({values = []}) => typeof values[i] === 'boolean');
        if (isTruth && !lanes.some(lane => lane.label === label)) {
            lanes.push({label, kind: 'state', bar: ({values = []}) => values[i] === true});
        }
    });
    if (monitor.kind === 'mon') {
        lanes.push({label: 'something is owed', kind: 'state', bar: step => step.open > 0});
    } else if (monitor.steps.some(step => step.deadlines)) {
        lanes.push({
            label: 'deadline',
            kind: 'timer',
            mark: step => step.cause === 'timer',
            bar: step => Boolean(step.deadlines)
        });
    }
    return lanes;
}

/**
 * @param {Monitor} monitor
 * @return {Lane[]}
 */
function lanesOf(monitor) {
    const {model} = monitor;
    return [
        ...(model ? model.states : []).map((name, i) => /** @type {Lane} */ ({
                                               label: `${model && model.name} is ${name}`,
                                               kind: 'belief',
                                               bar: ({belief = []}) => belief[i],
                                           })),
        ...monitor.chart ? chartLanes(monitor.chart) : formulaLanes(monitor),
        {label: flagNoun(monitor), kind: 'flag', mark: step => Boolean(step.flag)},
    ];
}

/**
 * @param {string} kind
 * @param {number} x
 * @param {number} y
 * @return {string}
 */
function markShape(kind, x, y) {
    if (kind === 'flag') {
        return `M${x - 1},${y + 8} v-16 l12,5 l-10,4 v7 z`;
    }
    return kind === 'timer' ? `M${x - 6},${y} l6,-6 l6,6 l-6,6 z` :
                              `M${x - 4.5},${y} a4.5,4.5 0 1 0 9,0 a4.5,4.5 0 1 0 -9,0`;
}

class TimelineView {
    /** @param {Monitor} monitor */
    constructor(monitor) {
        const [option, box] = checkbox('To scale in time', () => this.step && this.show(this.step));

        this.monitor = monitor;
        this.lanes = lanesOf(monitor);
        this.toScale = box;
        this.first = 0;
        this.area = html('div');
        this.element = card(
            'Timeline', {id: 'timeline'},
            html(
                'span', {},
                monitor.model &&
                    legend([['now', 'flags now'], ['ever', 'ever'], ['threshold', 'threshold']]),
                audit.duration > 0 && option),
            this.area);
    }

    /**
     * The window stays still until the step nears its edge.
     * @param {Step} step
     * @param {number} size
     * @return {Step[]}
     */
    windowAround({key, place}, size) {
        if (!this.step || this.step.key !== key || place < this.first + 2 ||
            place > this.first + size - 3) {
            this.first =
                Math.max(Math.min(place - Math.floor(size * 0.6), key.steps.length - size), 0);
        }
        return key.steps.slice(this.first, this.first + size);
    }

    /**
     * Where each step is, and then where the last one's bars end.
     * @param {Step[]} steps
     * @param {number} width
     * @return {number[]}
     */
    placesOf(steps, width) {
        const [left, room] = [LABEL_WIDTH + 14, width - LABEL_WIDTH - 50];
        const span = steps[steps.length - 1].time - steps[0].time;
        const pitch = Math.min(room / Math.max(steps.length - 1, 1), 110);
        const places = steps.map(
            (step, i) => left +
                (this.toScale.checked && span ? room * (step.time - steps[0].time) / span :
                                                i * pitch));
        return [...places, places[places.length - 1] + STEP_WIDTH];
    }

    /**
     * @param {Lane} lane
     * @param {Step[]} steps
     * @param {number[]} xs
     * @param {number} y
     * @return {SVGElement}
     */
    drawLane({label, kind, mark = () => 0, bar = () => 0}, steps, xs, y) {
        const bars = steps.map((step, i) => {
            const width = (xs[i + 1] - xs[i]) * (isBeforeGap(step) ? 0.3 : 1);
            const height = kind === 'timer' ? 3 : Math.max(12 * Number(bar(step)), 0.5);
            return Number(bar(step)) > 0 && svg('rect', {
                       x: xs[i],
                       y: y + (kind === 'timer' ? -1.5 : 6 - height),
                       width,
                       height,
                       'data-serial': step.serial
                   });
        });
        const marks = steps.map((step, i) => Number(mark(step)) > 0 && svg('path', {
                                                 d: markShape(kind, xs[i], y),
                                                 'fill-opacity': Number(mark(step)),
                                                 'data-serial': step.serial
                                             }));
        return svg(
            'g', {class: `lane ${kind}`, 'data-label': label},
            svg('text', {class: 'end', x: LABEL_WIDTH - 6, y: y + 4}, shortened(label, 28),
                svg('title', {}, label)),
            svg('line', {class: 'grid', x1: LABEL_WIDTH, x2: '100%', y1: y, y2: y}), ...bars,
            ...marks);
    }

    /**
     * @param {Step[]} steps
     * @param {number[]} xs
     * @param {number} top
     * @param {number} threshold
     * @return {SVGElement}
     */
    drawProbabilities(steps, xs, top, threshold) {
        /** @type {(value: number) => number} */
        const y = value => top + 8 + (1 - value) * (PROBABILITY_HEIGHT - 14);
        const group =
            svg('g', {class: 'probabilities'},
                svg('text', {class: 'end', x: LABEL_WIDTH - 34, y: y(0.5) + 4}, 'probability'));
        for (const level of [0, 1]) {
            group.append(
                svg('line',
                    {class: 'grid', x1: LABEL_WIDTH, x2: '100%', y1: y(level), y2: y(level)}),
                svg('text', {class: 'end', x: LABEL_WIDTH - 6, y: y(level) + 4}, String(level)));
        }
        for (const kind of /** @type {('ever'|'now')[]} */ (['ever', 'now'])) {
            steps.forEach(({probability, serial}, i) => {
                const [low, high] = probability ?
                    probability[kind === 'now' ? 'now_bounds' : 'ever_bounds'] ||
                        [probability[kind], probability[kind]] :
                    [0, 0];
                const next = !isBeforeGap(steps[i]) && steps[i + 1] && steps[i + 1].probability;
                furnish(group, {}, [
                    high > low && svg('line', {
                        class: `range ${kind}`,
                        x1: xs[i],
                        x2: xs[i],
                        y1: y(low),
                        y2: y(high)
                    }),
                    next && polyline([[xs[i], y(low)], [xs[i + 1], y(next[kind])]], `line ${kind}`),
                    svg('circle',
                        {class: kind, cx: xs[i], cy: y(low), r: 2.5, 'data-serial': serial}),
                ]);
            });
        }
        return furnish(
            group, {},
            [thresholdLine(LABEL_WIDTH, this.area.clientWidth, y(threshold), threshold)]);
    }

    /**
     * A link for each step, the times that have room, and the gaps.
     * @param {Step[]} steps
     * @param {number[]} xs
     * @param {number} bottom
     * @return {Child[]}
     */
    drawSteps(steps, xs, bottom) {
        let free = 0;
        return steps.flatMap((step, i) => {
            const text = audit.duration ? seconds(step.time) : `row ${step.row || 'end'}`;
            const hasRoom = xs[i] - 3.5 * text.length > free &&
                xs[i] + 3.5 * text.length < this.area.clientWidth;
            const width = xs[i + 1] - xs[i];
            free = hasRoom ? xs[i] + 3.5 * text.length + 14 : free;
            return [
                hasRoom && svg('text', {class: 'middle', x: xs[i], y: bottom + 15}, text),
                hasRoom &&
                    svg('line', {class: 'tick', x1: xs[i], x2: xs[i], y1: bottom, y2: bottom + 4}),
                isBeforeGap(step) &&
                    svg('line', {
                        class: 'gap',
                        x1: xs[i] + 0.6 * width,
                        x2: xs[i] + 0.6 * width,
                        y1: 0,
                        y2: bottom
                    },
                        svg('title', {}, 'steps left out')),
                svg('a', {href: addressOf(this.monitor, step), tabindex: -1},
                    svg('rect', {
                        class: step === this.step ? 'step current' : 'step',
                        x: xs[i] - 9,
                        y: 0,
                        width: 18,
                        height: bottom,
                        rx: 4,
                        'data-serial': step.serial
                    },
                        svg('title', {},
                            `${causeOf(this.monitor, step)}, at ${seconds(step.time)}`))),
            ];
        });
    }

    /** @param {Step} step */
    show(step) {
        const {model} = this.monitor;
        const width = Math.max(this.area.clientWidth, 480);
        const steps = this.windowAround(step, Math.floor((width - LABEL_WIDTH - 50) / STEP_WIDTH));
        const xs = this.placesOf(steps, width);
        const isUsed = (/** @type {Lane} */ {bar}) => !bar || steps.some(each => bar(each));
        const lanes = this.lanes.length > 14 ? this.lanes.filter(isUsed) : this.lanes;
        const top = lanes.length * LANE_HEIGHT + 4;
        const bottom = top + (model ? PROBABILITY_HEIGHT : 0);

        this.step = step;
        refill(
            this.area,
            svg('svg', {class: 'plot', viewBox: `0 0 ${width} ${bottom + 19}`},
                ...lanes.map(
                    (lane, i) => this.drawLane(lane, steps, xs, (i + 0.5) * LANE_HEIGHT + 2)),
                model && this.drawProbabilities(steps, xs, top, model.threshold),
                ...this.drawSteps(steps, xs, bottom)));
    }
}

/**
 * @param {Step} step
 * @return {boolean}
 */
function isBeforeGap({key, place, ordinal}) {
    const next = key.steps[place + 1];
    return (next ? next.ordinal : key.step_count + 1) > ordinal + 1;
}
