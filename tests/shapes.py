"""Contracts that repeat or nest one construct n times."""
ROW = "event e = row\n"


def each(piece, n, separator="\n"):
    """The piece n times, with its number for @ and the next number for $."""
    return separator.join(piece.replace("@", str(i)).replace("$", str(i + 1)) for i in range(n))


def listed(piece, n):
    return each(piece, n, ", ")


def chart(body, head="E", arguments="E: e"):
    return f"{ROW}chart c({head}) {{ {body} }}\nrule r = c({arguments})"


def tree(leaf, operator, n):
    """Wide, but shallow."""
    parts = each(leaf, n).split("\n")
    while len(parts) > 1:
        parts = [f"({operator.join(parts[i : i + 2])})" for i in range(0, len(parts), 2)]
    return parts[0]


SHAPES = {
    "brackets": lambda n: "stat s = sum(" + "(" * n + "x" + ")" * n + ")",
    "prefixes": lambda n: "stat s = sum(" + "- " * n + "x)",
    "chain": lambda n: "stat s = sum(x" + " + x" * n + ")",
    "wide_check": lambda n: f"contract f(int x) {{ pre {tree('x', '+', n)} }}",
    "wide_constant": lambda n: f"contract f(int x) {{ pre {tree('1', '+', n)} }}",
    "wide_statistic": lambda n: f"stat s = sum({tree('x + @', '+', n)})",
    "wide_columns": lambda n: f"stat s = sum({tree('x@', '+', n)})",
    "wide_row": lambda n: f"{ROW}stat t = count(e); stat s = sum({tree('e.x@ + t', '+', n)})",
    "wide_terms": lambda n: f"mon m = Always({tree('x + @ > 0', ' and ', n)} or next x)",
    "wide_aggregates": lambda n: f"stat s = {tree('sum(x + @)', '+', n)}",
    "wide_trigger": lambda n: f"{ROW}stat s = count({tree('e', ' or ', n)})",
    "wide_formula": lambda n: f"mon m = Always({tree('next (x > @)', ' or ', n)})",
    "wide_past": lambda n: f"mon m = Always({tree('prev (x > @)', ' or ', n)})",
    "wide_alarm": lambda n: f"{ROW}alarm a = {tree('start(e.x > @)', ' or ', n)}",
    "wide_frequency": lambda n: f"{ROW}stat s = {tree('freq(e)', '+', n)} > 1",
    "literal": lambda n: 'stat s = count(x == "%s")' % ("a" * n),
    "contracts": lambda n: each("contract f@(int x) { pre x }", n),
    "empty_contracts": lambda n: each("contract f@ {}", n),
    "checks": lambda n: f"contract f(int x) {{ {each('pre x', n)} }}",
    "context": lambda n: f"contract f(int x) {{ pre x; context {listed('x + @', n)} }}",
    "running": lambda n: f"contract f(int x) {{ {each('runningsum s@ = x', n)} }}",
    "responses": lambda n: f"contract f(int x) {{ pre x; on violation {{ {each('log', n)} }} }}",
    "logs": lambda n: "contract f(int x) { pre x; on violation { %s } }" % each('log "@"', n),
    "invocations": lambda n: "action a() { set x = 1 }\n"
    f"contract f(int x) {{ pre x; on violation {{ {each('invoke a()', n)} }} }}",
    "parameters": lambda n: f"contract f({listed('int x@', n)}) {{}}",
    "events": lambda n: each("event e@ = call f(int x)", n),
    "fields": lambda n: f"event e = row with {listed('x@ = x', n)}; emit e",
    "field_chain": lambda n: f"event e = row with x0 = x, {listed('x$ = x@ + x@', n)}\n"
    f"emit e(x{n})",
    "constant_chain": lambda n: f"event e = call f with x0 = 0, {listed('x$ = x@ + x@', n)}",
    "emits": lambda n: ROW + each("emit e", n),
    "derived_events": lambda n: f"event e0 = row\n{each('event e$ = e@ or e@', n)}\nalarm a = e{n}",
    "statistics": lambda n: each("stat s@ = sum(x)", n),
    "layers": lambda n: f"{each('stat s@ = s$ + s$', n)}\nstat s{n} = sum(x)",
    "keys": lambda n: f"stat s = sum(x) per {listed('x + @', n)}",
    "conditions": lambda n: f"{ROW}{each('condition c@ = c$ and c$', n)}\n"
    f"condition c{n} = e.x > 0; safety s = c0",
    "variables": lambda n: f"{ROW}{each('var v@ = 0; on e { v@ = 1 }', n)}\nsafety s = v0",
    "assignments": lambda n: f"{ROW}var v = 0; on e {{ {each('v = v + 1', n)} }}; safety s = v",
    "definitions": lambda n: f"{each('min R@() = R$() or R$()', n)}\n"
    f"min R{n}() = x > 0; mon m = R0()",
    "rule_calls": lambda n: f"{each('min R@() = R$()', n)}\nmin R{n}() = x > 0; mon m = R0()",
    "charts": lambda n: each("chart c@(E) { state S {} }", n),
    "chart_parameters": lambda n: chart("state S {}", f"E, {listed('int p@ = 0', n)}"),
    "arguments": lambda n: chart("state S {}", arguments=listed("p@: 1", n)),
    "requirements": lambda n: chart(each("require 1", n) + "; state S {}"),
    "states": lambda n: chart(each("state S@ { on E -> S0 }", n)),
    "nested_states": lambda n: chart(each("state S@ {", n) + "}" * n),
    "transitions": lambda n: chart(f"state S {{ {each('on E when E.x == @ -> S', n)} }}"),
    "chart_variables": lambda n: chart(f"state S {{ {each('var v@ = 0', n)} }}"),
    "chart_actions": lambda n: chart(f"state S {{ var v = 0; on E {{ {each('v = 1', n)} }} }}"),
    "nested_actions": lambda n: chart("state S { on E {" + "if 1 {" * n + "}" * n + "} }"),
    "actions": lambda n: each("action a@() { set x = 1 }", n),
    "statements": lambda n: f"action a() {{ {each('set x = 1', n)} }}",
    "models": lambda n: each("model m@ { observe x }", n),
    "observations": lambda n: f"model m {{ {each('observe x + @', n)} }}",
    "hidden_states": lambda n: f"model m {{ observe x; states {listed('S@', n)} }}",
    "cuts": lambda n: f"model m {{ observe x cut {listed('@', n)} }}",
    "patterns": lambda n: "model m { observe x match %s }" % listed('"@"', n),
}
