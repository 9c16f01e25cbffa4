// What data.c and data_monitors.c write. Times are nanoseconds since the start of the trace.

/**
 * @typedef {number|string|boolean|null} Value A string is ready to be shown.
 * @typedef {{[field: string]: any}} Printed A record, as a replay prints it.
 * @typedef {{from: number, to: number, count: number, least: number, most: number, mean: number,
 *     last: number}} Bucket
 * @typedef {{now: number, ever: number, now_bounds?: number[], ever_bounds?: number[]}} Probability
 * @typedef {{number: number, time: number, labels: number[], cells: string[], origin?: number,
 *     line?: number, is_cut?: boolean}} Row
 * @typedef {{trigger: string, guard?: string, target?: string}} Transition
 * @typedef {{name: string, parent: number, transitions: Transition[]}} State
 * @typedef {{meaning?: string, svg: string, events: {name: string, text: string}[],
 *     states: State[], variables: string[], timers: string[], queues: string[]}} Chart
 * @typedef {{text: string, flag_count: number, step_count: number, steps: Step[]}} Key
 * @typedef {{name: string, text: string, is_interval: boolean, is_incomplete: boolean,
 *     readings: number, records: string[], series: Bucket[]}} Statistic
 * @typedef {{count: number, is_exact: boolean, has_example: boolean, record: string}} Site
 */

/**
 * The parts from `states` on are those of monitors/watch.h.
 * @typedef {Object} Step
 * @property {Key} key Added by indexMonitor, as is `place`.
 * @property {number} place Among its key's steps in this page.
 * @property {number} ordinal Among all of its key's steps, from 1.
 * @property {number} serial
 * @property {number} time
 * @property {'row'|'update'|'timer'|'end'} cause
 * @property {number} [row]
 * @property {number} [rows_before] If it has no row.
 * @property {number} [timer]
 * @property {string} [source]
 * @property {number[]} events The chart's, or else the specification's.
 * @property {number} open
 * @property {number[][]} [taken]
 * @property {string} [flag]
 * @property {boolean} [is_suppressed]
 * @property {number[]} [milestones]
 * @property {Probability} [probability]
 * @property {number[]} [states]
 * @property {Value[]} [runs]
 * @property {Value[]} [values]
 * @property {Value[]} [statistics]
 * @property {number[]} [deadlines]
 * @property {number[]} [belief]
 * @property {number[]} [chances]
 * @property {number[]} [likeliest]
 */

/**
 * @typedef {Object} Monitor
 * @property {string} name
 * @property {string} text
 * @property {'rule'|'mon'|'alarm'|'safety'} kind
 * @property {boolean} is_incomplete
 * @property {number} step_count
 * @property {number} flag_count
 * @property {number} flagged_keys
 * @property {number[]} events
 * @property {string[]} value_names
 * @property {string[]} statistic_names
 * @property {Chart} [chart]
 * @property {{name: string, threshold: number, states: string[]}} [model]
 * @property {Bucket[]} flag_series
 * @property {Bucket[]} now_series
 * @property {Bucket[]} ever_series
 * @property {Key[]} keys
 * @property {Step[]} steps Of all keys, in order. Added by indexMonitor, as is `flags`.
 * @property {Step[]} flags
 */

/**
 * @typedef {Object} Audit
 * @property {string} version
 * @property {string[]} logs
 * @property {number} [start_us]
 * @property {number} duration
 * @property {boolean} is_recording
 * @property {boolean} hides_text
 * @property {number} focus_row
 * @property {number} focus_time
 * @property {number[]} stretch The first and the last of the rows that were all kept.
 * @property {Bucket[]} row_series
 * @property {string} summary
 * @property {{[cause: string]: string}} loss_texts
 * @property {{name: string, probe?: string, condition?: string}[]} events
 * @property {Row[]} rows
 * @property {{id: number, file: string, columns: string[]}[]} origins
 * @property {Site[]} sites
 * @property {Monitor[]} monitors
 * @property {Statistic[]} statistics
 */

/**
 * @typedef {{leaf: number, variables: Value[], timers: Value[], queues: Value[][]}} Run
 */

const MOST_RUNS_COUNTED = 10;

/** @type {Audit} */
const audit = JSON.parse(String(/** @type {Node} */ (document.getElementById('data')).textContent));
const summary = parseRecord(audit.summary);
const rowsByNumber = new Map(audit.rows.map(row => [row.number, row]));
const originsById = new Map(audit.origins.map(origin => [origin.id, origin]));

/**
 * Integers that a number would round become strings.
 * @param {string} line
 * @return {Printed}
 */
function parseRecord(line) {
    const tokens = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;
    return JSON.parse(
        line.replace(tokens, token => /^-?\d{16,}$/.test(token) ? `"${token}"` : token));
}

/** @param {Monitor} monitor */
function indexMonitor(monitor) {
    for (const key of monitor.keys) {
        key.steps.forEach((step, place) => Object.assign(step, {key, place}));
    }
    monitor.steps = monitor.keys.flatMap(key => key.steps).sort((a, b) => a.serial - b.serial);
    monitor.flags = monitor.steps.filter(step => step.flag);
}

/**
 * @template T
 * @param {T[]|undefined} list
 * @param {number} size
 * @return {T[][]}
 */
function chunks(list = [], size) {
    return Array.from({length: list.length / size}, (_, i) => list.slice(i * size, (i + 1) * size));
}

/**
 * @param {Chart} chart
 * @param {Step} step
 * @return {Run[]}
 */
function runsOf(chart, step) {
    const timers = 1 + chart.variables.length;
    const queues = timers + chart.timers.length;
    return chunks(step.runs, queues + 2 * chart.queues.length)
        .map(run => ({
                 leaf: Number(run[0]),
                 variables: run.slice(1, timers),
                 timers: run.slice(timers, queues),
                 queues: chunks(run.slice(queues), 2),
             }));
}

/**
 * Each active leaf's runs or, with hidden state, its probability.
 * @param {Step} step
 * @return {Map<number, number>}
 */
function activeLeaves(step) {
    return new Map(chunks(step.states, 2).map(([leaf, amount]) => [leaf, amount]));
}

/**
 * @param {Monitor} monitor
 * @param {Step} step
 * @return {string[]}
 */
function eventsOf(monitor, step) {
    const {chart} = monitor;
    if (!chart) {
        return step.events.map(event => audit.events[event].name).filter(isNamedEvent);
    }
    const chances = step.chances || chart.events.map((_, i) => Number(step.events.includes(i)));
    return chart.events
        .map((event, i) => event.name + (chances[i] < 0.9995 ? ` (${percent(chances[i])})` : ''))
        .filter((_, i) => chances[i] > 0);
}

/**
 * Every line is a `row`, so that says nothing.
 * @param {string} name
 * @return {boolean}
 */
function isNamedEvent(name) {
    return name !== 'row';
}

/**
 * @param {Chart} chart
 * @param {Step} step
 * @return {string[]}
 */
function timersFired(chart, step) {
    const triggers =
        (step.taken || []).map(([state, i]) => chart.states[state].transitions[i].trigger);
    return chart.timers.filter((name, i) => step.timer === i || triggers.includes(name));
}

/**
 * Where it lies in the plots of the whole log.
 * @param {Step} step
 * @return {number}
 */
function positionOf(step) {
    return audit.duration ? step.time : step.row || step.rows_before || 0;
}
