// The frame, and the page that the address names.

const content = html('main');
const menu = html('nav');
/** @type {MonitorPage|undefined} */
let monitorPage;

/**
 * @param {string} href
 * @param {string} text
 * @param {number} count
 * @return {HTMLElement}
 */
function entry(href, text, count = 0) {
    return html(
        'a', {href, title: text}, html('span', {}, text),
        count > 0 && chip(grouped(count), 'alarm'));
}

/** @return {Child[]} */
function entries() {
    const keys = [['← →', 'step'], ['p n', 'flag'], ['k j', 'key']];
    return [
        html('div', {class: 'brand'}, 'contrace', html('span', {}, `report ${audit.version}`)),
        entry('#overview', 'Overview'),
        audit.statistics.length > 0 && entry('#statistics', 'Statistics'),
        audit.sites.length > 0 &&
            entry(
                '#violations', 'Violations',
                audit.sites.reduce((sum, site) => sum + site.count, 0)),
        audit.monitors.length > 0 && html('h2', {}, 'Monitors'),
        ...audit.monitors.map(
            monitor => entry(
                addressOf(monitor), monitor.name, (summary.monitors[monitor.name] || {}).raised)),
        audit.monitors.length > 0 &&
            html(
                'footer', {},
                ...keys.map(
                    ([names, meaning]) => html(
                        'div', {}, ...names.split(' ').map(name => html('kbd', {}, name)),
                        meaning))),
    ];
}

/**
 * @param {string} name
 * @param {Monitor|undefined} monitor
 * @return {Child[]}
 */
function plainPage(name, monitor) {
    if (monitor) {
        const reason = monitor.step_count ?
            'None of its steps is in this page; --focus chooses the rows to keep.' :
            'No row and no timer reached it.';
        return [
            headingOf(monitor), html('p', {class: 'notice'}, reason),
            monitor.chart && new ChartView(monitor.chart).element
        ];
    }
    return name === 'statistics' ? statisticsPage() :
        name === 'violations'    ? violationsPage() :
                                   overviewPage(content.clientWidth);
}

function route() {
    const [name, serial] = (location.hash.slice(1) || 'overview').split('/');
    const monitor = audit.monitors[Number(name)];

    for (const link of menu.querySelectorAll('a')) {
        link.classList.toggle('current', link.hash === `#${name}`);
    }
    if (!monitor || !monitor.steps.length) {
        monitorPage = undefined;
        refill(content, ...plainPage(name, monitor));
        return;
    }
    if (!monitorPage || monitorPage.monitor !== monitor) {
        monitorPage = new MonitorPage(monitor, content);
    }
    monitorPage.show(
        monitor.steps.find(step => step.serial === Number(serial)) || monitorPage.step);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
    const isTyping = event.target instanceof HTMLInputElement && event.target.type === 'search';
    if (monitorPage && !isTyping && !event.altKey && !event.ctrlKey && !event.metaKey &&
        monitorPage.press(event)) {
        event.preventDefault();
    }
}

audit.monitors.forEach(indexMonitor);
document.title = `${audit.logs.join(', ')} · contrace report`;
refill(menu, ...entries());
document.body.append(menu, content);
addEventListener('hashchange', route);
addEventListener('keydown', onKey);
addEventListener('resize', () => monitorPage && monitorPage.show(monitorPage.step));
route();
