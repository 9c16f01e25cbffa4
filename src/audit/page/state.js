// A step in words, and the variables, timers and probabilities that it left.

/**
 * @param {Monitor} monitor
 * @return {string}
 */
function flagNoun(monitor) {
    return monitor.kind === 'mon' ? 'violation' : 'flag';
}

/**
 * @param {Monitor} monitor
 * @param {Step} step
 * @return {string}
 */
function causeOf(monitor, step) {
    const events = eventsOf(monitor, step).join(', ');
    if (step.cause === 'timer') {
        const names = monitor.chart ? timersFired(monitor.chart, step).join(', ') : '';
        return names ? `Timer ${names} ${monitor.model ? 'may fire' : 'fires'}` :
                       'A deadline passes';
    }
    if (step.cause === 'end') {
        return 'The trace ends';
    }
    const origin = step.row ? `Row ${grouped(step.row)}` : 'A timer';
    return origin + (step.source ? ` updates ${step.source}` : '') + (events ? `: ${events}` : '');
}

/**
 * @param {Chart} chart
 * @param {Step} step
 * @return {string[]}
 */
function movesOf(chart, step) {
    return (step.taken || []).map(([state, index, leaf]) => {
        const {guard, target} = chart.states[state].transitions[index];
        const source = state ? chart.states[state].name : 'any state';
        const then = target === 'Flag' && leaf ? ` → ${chart.states[leaf].name}` : '';
        return (target ? `${source} → ${target}${then}` : `stays${state ? ` in ${source}` : ''}`) +
            (guard ? ` [${guard}]` : '');
    });
}

/**
 * @param {Monitor} monitor
 * @param {Step} step
 * @return {HTMLElement[]}
 */
function flagChips(monitor, step) {
    if (!step.flag) {
        return step.is_suppressed ? [chip(`suppressed ${flagNoun(monitor)}`)] : [];
    }
    const record = parseRecord(step.flag);
    const doubt = record.undecided ? 'undecided' : record.provisional ? 'still owed' : '';
    return [
        chip(doubt || `⚑ ${flagNoun(monitor)}`, doubt ? 'caution' : 'alarm'),
        ...['incomplete', 'partial', 'cumulative']
            .filter(mark => record[mark])
            .map(mark => chip(mark, 'caution'))
    ];
}

/**
 * @param {Monitor} monitor
 * @param {Step} step
 * @return {Child[]}
 */
function caption(monitor, step) {
    const moves = monitor.chart ? movesOf(monitor.chart, step).join('; ') || 'no transition' : '';
    const missing = step.ordinal - 1 - (step.place ? step.key.steps[step.place - 1].ordinal : 0);
    return [
        ...flagChips(monitor, step),
        html('strong', {}, causeOf(monitor, step)),
        html(
            'span', {class: 'moves', title: moves},
            (monitor.model && step.taken ? 'possibly: ' : '') + moves),
        missing > 0 && chip(`after ${counted(missing, 'step')} left out`),
        audit.duration > 0 &&
            html('span', {class: 'when', title: clock(step.time)}, `t = ${seconds(step.time)}`),
    ];
}

/**
 * @param {Chart} chart
 * @param {Step} step
 * @param {string} id
 * @return {Child[]}
 */
function runsTable(chart, step, id) {
    const runs = runsOf(chart, step);
    const rows = runs.map(
        run =>
            [chart.states[run.leaf].name,
             ...run.variables.map(shown),
             ...run.timers.map(due => typeof due === 'number' ? `due at ${seconds(due)}` : '–'),
             ...run.queues.map(
                 ([size, oldest]) => size ? `${size}, from ${seconds(Number(oldest))}` : 'empty'),
    ]);
    return [
        step.likeliest &&
            html('h3', {}, `The likeliest configuration (${percent(step.likeliest[0])})`),
        runs.length > 0 &&
            table(['run in', ...chart.variables, ...chart.timers, ...chart.queues], rows, {id}),
        step.open > runs.length &&
            html('p', {class: 'note'}, `and ${counted(step.open - runs.length, 'more run')}`),
    ];
}

/**
 * @param {Monitor} monitor
 * @param {Step} step
 * @return {Child[]}
 */
function probabilityTables({model}, {probability, belief}) {
    if (!model || !probability) {
        return [];
    }
    /** @type {(value: number, bounds?: number[]) => string} */
    const text =
        (value,
         bounds = [value]) => [...new Set(bounds.map(bound => bound.toFixed(4)))].join(' to ');
    const row = [
        text(probability.now, probability.now_bounds),
        text(probability.ever, probability.ever_bounds), shown(model.threshold)
    ];
    return [
        table(['flags now', 'ever', 'threshold'], [row], {id: 'probability'}),
        belief &&
            table(
                model.states.map(state => `${model.name} is ${state}`),
                [belief.map(value => text(value))], {id: 'belief'}),
    ];
}

/**
 * @param {Monitor} monitor
 * @param {Step} step
 * @return {Child}
 */
function valuesTable(monitor, step) {
    const rows = new Map([
        ...(step.cause === 'end' ? [] : monitor.value_names)
            .map((name, i) => named(name, (step.values || [])[i])),
        ...monitor.statistic_names.map((name, i) => named(name, (step.statistics || [])[i])),
        ...monitor.kind === 'mon' ? [named('open obligations', step.open)] : [],
        ...step.deadlines ? [named('deadline', step.deadlines.map(seconds).join(', '))] : [],
    ]);
    return rows.size > 0 &&
        table([], [...rows].map(([name, text]) => [html('code', {}, name), text]), {id: 'values'});
}

/**
 * @param {string} name
 * @param {Value} value
 * @return {[string, string]}
 */
function named(name, value) {
    return [name, shown(value)];
}

/**
 * The latest moves of the run that flagged, which may lie far back.
 * @param {Monitor} monitor
 * @param {Step} step
 * @return {Child[]}
 */
function wayToFlag(monitor, {milestones = [], key}) {
    const items = milestones.map(serial => {
        const step = key.steps.find(each => each.serial === serial);
        return html(
            'li', {},
            step ? html(
                       'a', {href: addressOf(monitor, step)},
                       `${causeOf(monitor, step)}, at ${seconds(step.time)}`) :
                   'a step that was left out');
    });
    return items.length ?
        [
            html('h3', {}, 'The run that flagged last moved at'),
            html('ul', {id: 'milestones'}, ...items)
        ] :
        [];
}

/**
 * A flag often resets the values on which it was judged.
 * @param {Monitor} monitor
 * @param {Step} step
 * @return {Child[]}
 */
function runsBefore({chart, model}, {flag, key, place}) {
    const previous = key.steps[place - 1];
    if (!chart || model || !flag || !previous || isBeforeGap(previous)) {
        return [];
    }
    return [html('h3', {}, 'Before this step'), ...runsTable(chart, previous, 'runs-before')];
}

/**
 * @param {Monitor} monitor
 * @param {Step} step
 * @return {Child[]}
 */
function stateOf(monitor, step) {
    return [
        ...wayToFlag(monitor, step),
        ...probabilityTables(monitor, step),
        ...monitor.chart ? runsTable(monitor.chart, step, 'runs') : [],
        ...runsBefore(monitor, step),
        valuesTable(monitor, step),
        step.flag &&
            html(
                'details', {}, html('summary', {}, 'The record'),
                html('code', {id: 'record'}, step.flag)),
    ];
}
