// Plots of series over the whole log, and bars.

/**
 * @typedef {Object} Plot
 * @property {SVGSVGElement} element
 * @property {(position: number) => number} x
 * @property {(value: number) => number} y
 * @property {number} top
 * @property {number} bottom
 */

const PLOT_LEFT = 52;
const PLOT_RIGHT = 12;

/**
 * Round numbers between the two.
 * @param {number} low
 * @param {number} high
 * @param {number} most
 * @return {number[]}
 */
function ticks(low, high, most) {
    const power = 10 ** Math.floor(Math.log10((high - low) / most));
    const step = power * ([1, 2, 5].find(factor => (high - low) / (factor * power) <= most) || 10);
    const first = Math.ceil(low / step);
    return Array.from({length: Math.floor(high / step) - first + 1}, (_, i) => (first + i) * step);
}

/**
 * @param {number} value
 * @return {string}
 */
function compact(value) {
    const notation = Math.abs(value) >= 1e4 ? 'compact' : 'standard';
    return (value || 0).toLocaleString('en', {notation, maximumSignificantDigits: 4});
}

/** @return {number} */
function logLength() {
    return audit.duration || summary.rows || 1;
}

/** @return {[number, string][]} */
function positionTicks() {
    if (!audit.duration) {
        return ticks(0, logLength(), 5)
            .filter(Number.isInteger)
            .map(row => [row, `row ${grouped(row)}`]);
    }
    /** @type {[number, string][]} */
    const units =
        [[864e11, 'd'], [36e11, 'h'], [6e10, 'min'], [1e9, 's'], [1e6, 'ms'], [1e3, 'µs']];
    const [size, unit] = units.find(([each]) => audit.duration >= 5 * each) || [1, 'ns'];
    return ticks(0, audit.duration / size, 7).map(at => [at * size, `${compact(at)} ${unit}`]);
}

/**
 * Axes over the whole log.
 * @param {string} label
 * @param {number} width
 * @param {number} height
 * @param {number} low
 * @param {number} high
 * @return {Plot}
 */
function newPlot(label, width, height, low, high) {
    const [top, bottom] = [7, height - 18];
    const span = high - low > Math.abs(high) * 1e-9 ? high - low : Math.abs(high) || 1;
    /** @type {Plot} */
    const plot = {
        element: svg(
            'svg',
            {class: 'plot', viewBox: `0 0 ${width} ${height}`, role: 'img', 'aria-label': label}),
        x: position =>
            PLOT_LEFT + Math.min(position / logLength(), 1) * (width - PLOT_LEFT - PLOT_RIGHT),
        y: value => bottom - (value - low) / span * (bottom - top),
        top,
        bottom,
    };
    const levels = height > 80 ? ticks(low, low + span, height / 30) : [low, low + span];
    for (const value of levels) {
        const y = plot.y(value);
        plot.element.append(
            svg('line', {class: 'grid', x1: PLOT_LEFT, x2: width - PLOT_RIGHT, y1: y, y2: y}),
            svg('text', {class: 'end', x: PLOT_LEFT - 6, y: y + 3}, compact(value)));
    }
    for (const [position, text] of positionTicks()) {
        const x = plot.x(position);
        plot.element.append(
            svg('line', {class: 'grid', x1: x, x2: x, y1: bottom, y2: bottom + 4}),
            svg('text', {class: x > width - 40 ? 'end' : 'middle', x, y: height - 3}, text));
    }
    return plot;
}

/**
 * @param {number[][]} points
 * @param {string} kind
 * @return {SVGElement}
 */
function polyline(points, kind) {
    const corners = points.length === 1 ? [points[0], points[0]] : points;
    return svg('polyline', {
        class: kind,
        points: corners.map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`).join(' ')
    });
}

/**
 * @param {Plot} plot
 * @param {Bucket} bucket
 * @return {number}
 */
function middleOf(plot, bucket) {
    return plot.x((bucket.from + bucket.to - 1) / 2);
}

/**
 * @param {Bucket[]} series
 * @param {string} noun
 * @param {number} width
 * @param {number} height
 * @return {Plot}
 */
function countPlot(series, noun, width, height) {
    const plot = newPlot(
        `${noun}s over the log`, width, height, 0,
        Math.max(1, ...series.map(bucket => bucket.count)));
    for (const bucket of series) {
        const [x, y] = [plot.x(bucket.from), Math.min(plot.y(bucket.count), plot.bottom - 2)];
        const size = {
            width: Math.max(Math.min(plot.x(bucket.to) - x - 1, 8), 2),
            height: plot.bottom - y
        };
        plot.element.append(
            svg('rect', {class: noun === 'row' ? 'bar' : 'bar flagged', x, y, ...size},
                svg('title', {}, counted(bucket.count, noun))));
    }
    return plot;
}

/**
 * @param {number} x1
 * @param {number} x2
 * @param {number} y
 * @param {number} threshold
 * @return {SVGElement}
 */
function thresholdLine(x1, x2, y, threshold) {
    return svg('line', {class: 'threshold', x1, x2, y1: y, y2: y, 'data-threshold': threshold});
}

/**
 * Each bucket's highest, so that no peak is lost.
 * @param {Monitor} monitor
 * @param {number} threshold
 * @param {number} width
 * @param {number} height
 * @return {Plot}
 */
function probabilityPlot(monitor, threshold, width, height) {
    const plot = newPlot('probabilities over the log', width, height, 0, 1);
    /** @type {(series: Bucket[]) => number[][]} */
    const peaks = series => series.map(bucket => [middleOf(plot, bucket), plot.y(bucket.most)]);
    plot.element.append(
        polyline(peaks(monitor.ever_series), 'line ever'),
        polyline(peaks(monitor.now_series), 'line now'),
        thresholdLine(PLOT_LEFT, width - PLOT_RIGHT, plot.y(threshold), threshold),
        ...monitor.flag_series.map(
            bucket => svg(
                'circle', {class: 'flagged', cx: middleOf(plot, bucket), cy: plot.top - 3, r: 3})));
    return plot;
}

/**
 * @param {Statistic} statistic
 * @param {number} width
 * @return {Plot}
 */
function valuePlot(statistic, width) {
    const {series} = statistic;
    const low = Math.min(0, ...series.map(bucket => bucket.least));
    const plot = newPlot(
        `${statistic.name} over the log`, width, 170, low,
        Math.max(...series.map(bucket => bucket.most)));
    for (const bucket of statistic.is_interval ? series : []) {
        const x = middleOf(plot, bucket);
        plot.element.append(
            svg('line',
                {class: 'range', x1: x, x2: x, y1: plot.y(bucket.least), y2: plot.y(bucket.most)}),
            svg('circle', {class: 'bar', cx: x, cy: plot.y(bucket.mean), r: 2}));
    }
    if (!statistic.is_interval) {
        plot.element.append(polyline(
            series.map(bucket => [plot.x(bucket.to - 1), plot.y(bucket.last)]), 'line now'));
    }
    return plot;
}

/**
 * @param {[string, Value][]} entries
 * @return {HTMLElement}
 */
function bars(entries) {
    /** @type {(value: Value) => number} */
    const size = value => typeof value === 'number' || /^-?\d{16,}$/.test(String(value)) ?
        Math.abs(Number(value)) :
        0;
    const most = Math.max(...entries.map(([, value]) => size(value))) || 1;
    const rows = entries.map(([label, value]) => {
        const bar = html('div', {class: Number(value) < 0 ? 'negative' : undefined});
        bar.style.width = `${100 * size(value) / most}%`;
        return [
            html('code', {title: label}, shortened(label, 48)), shown(value), size(value) > 0 && bar
        ];
    });
    return table([], rows, {class: 'bars'});
}

/**
 * @param {[string, string][]} entries Each is a class, and what it means.
 * @return {HTMLElement}
 */
function legend(entries) {
    return html(
        'span', {class: 'legend'},
        ...entries.map(([kind, text]) => html('span', {}, html('i', {class: kind}), text)));
}
