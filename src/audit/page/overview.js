// The pages that are about the whole run: the overview, the statistics and the violations.

const MOST_BARS = 70;

/** @return {Child[]} */
function omissions() {
    if (audit.rows.length === summary.rows && !audit.monitors.some(omissionsOf)) {
        return [`This page has every row, and every step of every monitor.`];
    }
    const [first, last] = audit.stretch;
    return [
        `This page has ${grouped(audit.rows.length)} of the ${counted(summary.rows, 'row')}: `,
        first > 0 && `rows ${grouped(first)} to ${grouped(last)}, and `,
        'those around a sample of the flags. Counts and plots cover all rows. To see another part, run contrace report with ',
        html('code', {}, '--focus ROW'),
        ' or ',
        html('code', {}, '--focus TIME'),
        '.',
    ];
}

/**
 * @param {string} name
 * @param {Printed} counts
 * @return {string}
 */
function incompleteness(name, {unknown, refused}) {
    const unused = unknown ? `; ${counted(unknown, 'value')} could not be used` : '';
    const unkept = refused ? `; ${grouped(refused)} found no room` : '';
    return `${name} is incomplete${unused}${unkept}.`;
}

/** @return {string[]} */
function doubts() {
    /** @type {(counts: Printed) => [string, any][]} */
    const entries = Object.entries;
    return [
        ...entries(summary.losses)
            .map(([cause, count]) => `Lost: ${grouped(count)} ${audit.loss_texts[cause]}.`),
        ...entries(summary.incomplete).map(([name, counts]) => incompleteness(name, counts)),
        ...summary.suppressed ? [`${grouped(summary.suppressed)} suppressed.`] : [],
        ...audit.hides_text ? ['The target\'s strings appear as lengths; --show-data shows them.'] :
                              [],
    ];
}

/**
 * @param {string} value
 * @param {string} label
 * @param {string|false} kind
 * @return {HTMLElement}
 */
function tile(value, label, kind = false) {
    return html('div', {class: `tile ${kind || ''}`}, html('strong', {}, value), label);
}

/**
 * @param {number} width
 * @return {Child[]}
 */
function overviewPage(width) {
    const monitors = audit.monitors.map(
        monitor =>
            [html(
                 'div', {}, html('a', {href: addressOf(monitor)}, monitor.name),
                 html('code', {}, shortened(monitor.text, 200))),
             html('div', {}, tallyOf(monitor), html('p', {class: 'note'}, omissionsOf(monitor))),
             wholeLogPlot(monitor, 0.42 * width, 56).element,
    ]);
    const events =
        audit.events.filter(event => isNamedEvent(event.name))
            .map(
                ({name, probe, condition}) =>
                    [name,
                     html('code', {}, (probe || 'row') + (condition ? ` when ${condition}` : ''))]);
    return [
        html(
            'header', {class: 'heading'}, html('h1', {}, 'Overview'),
            html('code', {}, audit.logs.join(', ')),
            html('p', {}, clock(0) && `${clock(0)} to ${clock(audit.duration)}`)),
        html(
            'div', {class: 'tiles'}, tile(grouped(summary.rows), 'rows'),
            audit.duration > 0 && tile(`${compact(audit.duration / 1e9)} s`, 'of trace'),
            tile(grouped(summary.flags), 'flags', summary.flags > 0 && 'alarm'),
            tile(grouped(summary.violations), 'violations', summary.violations > 0 && 'alarm'),
            tile(grouped(summary.lost), 'lost', summary.lost > 0 && 'caution')),
        html('p', {id: 'omissions', class: 'notice'}, ...omissions()),
        doubts().length > 0 &&
            html(
                'ul', {id: 'doubts', class: 'notice caution'},
                ...doubts().map(text => html('li', {}, text))),
        monitors.length > 0 && card('Monitors', {}, null, table([], monitors, {id: 'monitors'})),
        summary.rows > 0 &&
            card('Rows', {}, null, countPlot(audit.row_series, 'row', width - 70, 110).element),
        events.length > 0 && card('Events', {}, null, table([], events)),
    ];
}

/**
 * @param {Printed} record
 * @return {string}
 */
function readingLabel({key = {}, opened}) {
    const parts = Object.entries(key).map(([name, value]) => `${name}=${shown(value)}`);
    return [...parts, ...opened === undefined ? [] : [`from ${opened} s`]].join(' ');
}

/**
 * @param {Printed} record Of a histogram or a top.
 * @return {Child[]}
 */
function tableBars(record) {
    /** @type {Printed[]} */
    const rows = record.value;
    /** @type {(row: Printed) => string} */
    const label = row => 'value' in row ?
        shown(row.value) :
        [...new Set([shown(row.low), shown(row.high)])].join(' to ');
    return [
        readingLabel(record) && html('h3', {}, readingLabel(record)),
        rows.length ? bars(rows.slice(0, MOST_BARS).map(row => [label(row), row.count])) :
                      html('p', {class: 'note'}, 'No values.'),
        rows.length > MOST_BARS &&
            html(
                'p', {class: 'note'},
                `${grouped(rows.length - MOST_BARS)} more are left out; replay prints all.`),
    ];
}

/**
 * @param {Statistic} statistic
 * @return {HTMLElement}
 */
function statisticCard(statistic) {
    const records = statistic.records.map(parseRecord);
    const tables = records.filter(record => Array.isArray(record.value));
    const isSingle = records.length === 1 && !tables.length && !readingLabel(records[0]);
    const closed = statistic.series.reduce((sum, bucket) => sum + bucket.count, 0);
    const missing = statistic.readings - records.length;
    return card(
        statistic.name, {'data-statistic': statistic.name},
        html(
            'span', {}, statistic.is_incomplete && chip('incomplete', 'caution'),
            records.some(record => record.estimate) && chip('estimate'),
            isSingle && html('strong', {class: 'figure'}, shortened(shown(records[0].value), 80))),
        html('code', {}, statistic.text),
        statistic.is_interval && closed > 0 &&
            html('h3', {}, `${counted(closed, 'closed interval')}: mean and range`),
        statistic.series.length > 0 && valuePlot(statistic, 540).element,
        statistic.is_interval && records.length > 0 && html('h3', {}, 'Still open at the end'),
        ...tables.flatMap(tableBars),
        !isSingle && !tables.length &&
            bars(records.map(record => [readingLabel(record), record.value])),
        !records.length && !closed && html('p', {class: 'note'}, 'No values.'),
        missing > 0 &&
            html(
                'p', {class: 'note'}, `${grouped(missing)} more are left out; replay prints all.`));
}

/** @return {Child[]} */
function statisticsPage() {
    return [
        html(
            'header', {class: 'heading'}, html('h1', {}, 'Statistics'),
            html('p', {}, 'Over all rows. Bars and figures are the values at the end.')),
        html('div', {class: 'cards'}, ...audit.statistics.map(statisticCard))
    ];
}

/**
 * @param {Printed} place
 * @return {string}
 */
function codePlace(place = {}) {
    const {file, line, module = '?', offset} = place;
    return `${place.function || ''} ${file ? `${file}:${line}` : `${module}+${offset}`}`.trim();
}

/**
 * @param {Printed} buffer
 * @return {string}
 */
function bufferText({name = 'a block', region, need, room, bound, allocated, declared}) {
    const fit = bound === 'exact' ? `${room} fit` : `at most ${room} fit`;
    const origin = allocated || declared ? `; from ${codePlace(allocated || declared)}` : '';
    return `${name} (${region}): needs ${need} bytes where ${fit}${origin}`;
}

/**
 * @param {Site} site
 * @return {Child[]}
 */
function violationDetails({count, is_exact, has_example, record}) {
    const {contract, check, condition, values = {}, buffer, stack = [], t, pid, comm, prevented} =
        parseRecord(record);
    /** @type {Child[][]} */
    const facts = [
        ['first', `at ${t} s, in ${comm || 'process'} ${pid}${prevented ? ', prevented' : ''}`],
        ...Object.entries(values).map(
            ([name, value]) => [html('code', {}, name), html('code', {}, shown(value))]),
        ...buffer ? [['buffer', bufferText(buffer)]] : [],
        [
            'stack',
            html(
                'ol', {},
                ...stack.map(
                    (/** @type {Printed} */ place) =>
                        html('li', {}, html('code', {}, codePlace(place)))))
        ],
    ];
    return [
        html(
            'h3', {}, chip(`${is_exact ? '' : 'at least '}${grouped(count)}×`, 'alarm'),
            `${contract} ${check}`, html('code', {}, condition)),
        has_example ? table([], facts, {class: 'facts'}) :
                      html('p', {class: 'note'}, 'The recording has only their number.')
    ];
}

/** @return {Child[]} */
function violationsPage() {
    /** @type {Map<string, Site[]>} */
    const places = new Map();
    for (const site of audit.sites) {
        const place = codePlace(parseRecord(site.record).site);
        places.set(place, [...places.get(place) || [], site]);
    }
    /** @type {[string, Site[], number][]} */
    const groups = [...places].map(
        ([place, sites]) => [place, sites, sites.reduce((sum, site) => sum + site.count, 0)]);
    groups.sort((a, b) => b[2] - a[2]);
    return [
        html(
            'header', {class: 'heading'}, html('h1', {}, 'Violations'),
            html('p', {}, `At ${counted(groups.length, 'call site')}, the commonest first.`)),
        ...groups.map(
            ([place, sites, count]) => card(
                place, {class: 'card site'}, html('strong', {class: 'figure'}, grouped(count)),
                ...sites.flatMap(violationDetails)))
    ];
}
