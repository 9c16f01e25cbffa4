"""The library's rules as sets of flag points, by brute force over the whole trace."""


class Trace:
    def __init__(self, rows, end):
        self.rows = dict(enumerate(rows, 1))
        self.end = end

    def of(self, label):
        return [i for i, row in self.rows.items() if label in row.labels]

    def time(self, i):
        return self.rows[i].time

    def gap(self, i, j):
        return self.time(j) - self.time(i)

    def following(self, label, i):
        return next((j for j in self.of(label) if j > i), None)

    def inside(self, label, i, j):
        return [k for k in self.of(label) if i < k < (j or len(self.rows) + 1)]

    def spans(self, first, second):
        return [(i, self.following(second, i)) for i in self.of(first)]

    def scopes(self):
        def opens(p):
            last_close = max((m for m in self.of("R") if m <= p), default=1)
            return not any(last_close <= i < p for i in self.of("P"))

        return [(p, r) for p, r in self.spans("P", "R") if opens(p)]

    def missed(self, spans, limit):
        return {
            f"t{self.time(i) + limit}"
            for i, j in spans
            if self.time(i) + limit <= self.end and not (j and self.gap(i, j) <= limit)
        }

    def period(self, k, length):
        return [i for i in self.of("E") if self.time(i) // length == k]

    def recent(self, j, limit):
        return [i for i in self.of("E") if i < j and self.gap(i, j) <= limit]


def nth(lists, index):
    return {found[index] for found in lists if len(found) > index}


def scope_rules(x, n):
    def closed(spans, test):
        return {j for i, j in spans if j and test(len(x.inside("Q", i, j)), j - i - 1)}

    def beyond(spans):
        return nth((x.inside("Q", i, j) for i, j in spans), n)

    scopes, pairs = x.scopes(), x.spans("E", "E")
    lapses = (
        [k for k in range(p + 1, r or len(x.rows) + 1) if k not in x.of("Q")] for p, r in scopes
    )
    return {
        "held_throughout(P, Q, R)": closed(scopes, lambda count, rows: count == rows),
        "lapses(P, Q, R)": closed(scopes, lambda count, rows: count < rows),
        "lapses(P, Q, R, eager)": nth(lapses, 0),
        f"too_many_in_scope(P, Q, R, {n})": closed(scopes, lambda count, _: count > n),
        f"too_many_in_scope(P, Q, R, {n}, eager)": beyond(scopes),
        f"too_few_in_scope(P, Q, R, {n})": closed(scopes, lambda count, _: count < n),
        f"too_many_between(E, Q, {n})": closed(pairs, lambda count, _: count > n),
        f"too_many_between(E, Q, {n}, eager)": beyond(pairs),
        f"too_few_between(E, Q, {n})": closed(pairs, lambda count, _: count < n),
    }


def timing_rules(x, t, low, high):
    def where(spans, test):
        return {j for i, j in spans if j and test(x.gap(i, j))}

    pairs, answers = x.spans("E", "E"), x.spans("P", "Q")
    downs = [(i, j) for i, j in answers if i not in x.of("Q")]
    outages = [(i, j) for i, j in downs if not any(k < i and end == j for k, end in downs)]
    landings = ([j for j in x.of("Q") if j > i and low <= x.gap(i, j) <= high] for i in x.of("P"))
    return {
        f"too_close(E, {t}s)": where(pairs, lambda gap: gap < t),
        f"too_far(E, {t}s)": where(pairs, lambda gap: gap > t),
        f"too_far(E, {t}s, eager)": x.missed(pairs, t),
        f"follows_within(P, Q, {t}s)": where(answers, lambda gap: gap <= t),
        f"no_response(P, Q, {t}s)": x.missed(answers, t),
        f"not_restored(P, Q, {t}s)": x.missed(outages, t),
        f"mistimed(P, Q, {low}s, {high}s)": where(answers, lambda gap: not low <= gap <= high),
        f"lands_in_window(P, Q, {low}s, {high}s)": nth(landings, 0),
    }


def rate_rules(x, n, t):
    bursts = ([j for j in x.of("E") if j >= i and x.gap(i, j) <= t] for i in x.of("Q"))
    periods = [x.period(k, t) for k in range(x.end // t + 1)]
    return {
        f"burst_after(Q, E, {n}, {t}s)": nth(bursts, n),
        f"too_many_per_period(E, {n}, {t}s)": nth(periods, n),
        f"too_few_per_period(E, {n}, {t}s)": {
            f"t{(k + 1) * t}" for k, rows in enumerate(periods[:-1]) if len(rows) < n
        },
        f"burst_before(Q, E, {n}, {t}s)": {j for j in x.of("Q") if len(x.recent(j, t)) > n},
        f"too_few_before(Q, E, {n}, {t}s)": {j for j in x.of("Q") if len(x.recent(j, t)) < n},
    }


def flag_points(trace, n, t, low, high):
    return scope_rules(trace, n) | timing_rules(trace, t, low, high) | rate_rules(trace, n, t)


def expected(rows, *parameters):
    return flag_points(Trace(rows, rows[-1].time), *parameters)
