"""Reads a page of `contrace report` as a person sees it, and works its controls."""
import json
from types import SimpleNamespace

from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

LOOK = """
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const texts = (selector, root) => all(selector, root).map(element => element.textContent);
const cells = id => all(`#${id} tbody tr`).map(row => texts('td', row));
const cursor = document.querySelector('#timeline .step.current');
const lanes = shape => all(`#timeline .lane ${shape}[data-serial="${cursor.dataset.serial}"]`)
    .map(mark => mark.parentNode.dataset.label);
const line = document.querySelector('#rows .line.current');
const [box, frame] = [line, line.closest('.scroller')].map(part => part.getBoundingClientRect());
const height = point => point ? Number(point.getAttribute('cy') || point.getAttribute('y1')) : 0;
const sibling = (each, name) => each[name] && each[name].dataset.row;
return {
    caption: texts('#caption > *'),
    key: texts('#key option:checked').join('').split('  ')[0],
    record: texts('#record').join(''),
    active: all('#chart .node.active').map(node => texts('text', node)[0]),
    badges: texts('#chart .badge'),
    taken: all('#chart svg :is(.taken, .raised)').map(part => texts('text', part)[0].trim()),
    is_raised: all('#chart .raised').length > 0,
    runs: cells('runs'),
    before: cells('runs-before'),
    values: Object.fromEntries(cells('values')),
    probability: cells('probability').flat(),
    belief: cells('belief').flat(),
    milestones: texts('#milestones li'),
    marks: lanes('path'),
    bars: lanes('rect'),
    is_over_threshold:
        height(all(`#timeline circle.now[data-serial="${cursor.dataset.serial}"]`)[0]) <=
        height(all('#timeline line.threshold')[0]),
    row: line.dataset.row ? Number(line.dataset.row) : null,
    line: texts('span', line),
    neighbours: ['previousSibling', 'nextSibling'].map(name => Number(sibling(line, name)) || null),
    is_in_sight: box.top >= frame.top && box.bottom <= frame.bottom,
    address: location.hash,
};
"""
# A round trip to the driver for each step would take most of the tests' time.
WALK = f"""
const look = () => {{ {LOOK} }};
const seen = [];
for (let view = look(); !seen.length || view.address !== seen.at(-1).address; view = look()) {{
    seen.push(view);
    dispatchEvent(new KeyboardEvent('keydown', {{key: arguments[0]}}));
}}
return seen;
"""


def view_of(found):
    return SimpleNamespace(**{**found, "record": json.loads(found["record"] or "null")})


class Page:
    def __init__(self, tab, path):
        self.tab = tab
        tab.get(path.as_uri())

    def find(self, selector):
        return self.tab.find_element(By.CSS_SELECTOR, selector)

    def click(self, selector):
        """Waits until the page has followed a link."""
        self.find(selector).click()
        self.tab.execute_async_script("setTimeout(arguments[0])")
        return self

    def visit(self, name):
        return self.click(f'nav a[title="{name}"]')

    def press(self, *keys):
        ActionChains(self.tab, duration=0).send_keys(*keys).perform()
        return self

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.tab.execute_script(script, selector)

    def look(self):
        return view_of(self.tab.execute_script(LOOK))

    def walk(self, key):
        """The views from here on, for as long as that key leads further."""
        return list(map(view_of, self.tab.execute_script(WALK, key)))
