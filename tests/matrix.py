"""Generates a program that fills, then overflows, every kind of buffer with every function."""
import functools
import os
import re
import subprocess

from support import BUILD, build

# Each writes exactly `length` characters at D, or is told that it may.
NARROW = {
    "strcpy": "strcpy(D, text(length - 1))",
    "stpcpy": "USE(stpcpy(D, text(length - 1)))",
    "strcat": "D[0] = D[1] = 'a', D[2] = 0; strcat(D, text(length - 3))",
    "strncpy": "strncpy(D, text(3), length)",
    "stpncpy": "USE(stpncpy(D, text(500), length))",
    "strncat": "D[0] = D[1] = 'a', D[2] = 0; strncat(D, text(500), length - 3)",
    "memcpy": "memcpy(D, text(500), length)",
    "memmove": "memmove(D, text(500), length)",
    "mempcpy": "USE(mempcpy(D, text(500), length))",
    "sprintf": 'sprintf(D, "%d%s", 7, text(length - 2))',
    "vsprintf": 'values_NAME(D, "%d%s", 7, text(length - 2))',
    "snprintf": 'snprintf(D, length, "%d%s", 7, text(500))',
    "vsnprintf": 'values_NAME(D, "%d%s", 7, text(500))',
    "gets": 'feed(length - 1, "\\n"); USE(gets(D))',
    "fgets": 'feed(length - 2, "\\n"); USE(fgets(D, (int)length, stdin))',
    "read": 'feed(length, ""); USE(read(0, D, length))',
    "recv": 'feed(length, ""); USE(recv(0, D, length, 0))',
    "getcwd": "USE(getcwd(D, length))",
    "realpath": "USE(realpath(file_with_path_of(length - 1), D))",
}
WIDE = {
    "wcscpy": "wcscpy(D, wide(length - 1))",
    "wcpcpy": "wcpcpy(D, wide(length - 1))",
    "wcscat": "D[0] = 'a', D[1] = 0; wcscat(D, wide(length - 2))",
    "wcsncpy": "wcsncpy(D, wide(2), length)",
    "wcpncpy": "wcpncpy(D, wide(500), length)",
    "wcsncat": "D[0] = 'a', D[1] = 0; wcsncat(D, wide(500), length - 2)",
    "wmemcpy": "wmemcpy(D, wide(500), length)",
    "wmemmove": "wmemmove(D, wide(500), length)",
    "wmempcpy": "USE(wmempcpy(D, wide(500), length))",
    "swprintf": 'swprintf(D, length, L"%ls", wide(length - 1))',
    "vswprintf": 'values_NAME(D, L"%ls", wide(length - 1))',
}
WITH_VALUES = {
    "vsprintf": "vsprintf(to, format, values), char *to, const char *format",
    "vsnprintf": "vsnprintf(to, length, format, values), char *to, const char *format",
    "vswprintf": "vswprintf(to, length, format, values), wchar_t *to, const wchar_t *format",
}
ON_STACK = (
    'TYPE buffer[COUNT]; prepare("NAME", (char *)buffer, stack_edge((char *)buffer, '
    "sizeof(buffer), __builtin_dwarf_cfa()), UNIT);"
)
ON_HEAP = (
    'prepare("NAME", block + {0}, heap_edge(block, SIZE + {0}) - {0}, UNIT); WRITE; free(block);'
)
PLACES = {
    "stack": ON_STACK + "WRITE; USE(buffer);",
    "caller": ON_STACK + "callee_NAME(); USE(buffer);",
    "global": 'static TYPE buffer[COUNT]; prepare("NAME", (char *)buffer, SIZE, UNIT); WRITE;',
    "heap": "char *block = malloc(SIZE);" + ON_HEAP.format(0),
    "interior": "char *block = calloc(1, SIZE + 84);" + ON_HEAP.format(84),
    "reallocated": "char *block = realloc(realloc(malloc(8), 900), SIZE);" + ON_HEAP.format(0),
}
REGIONS = {"stack": "stack", "caller": "stack", "global": "global"}
CASES = [(function, place) for function in {**NARROW, **WIDE} for place in PLACES]


def case_source(index, function, place):
    kind, unit = ("wchar_t", 4) if function in WIDE else ("char", 1)
    count = 5 + index % 7 if unit > 1 else 19 + index % 23
    write = re.sub(r"\bD\b", "((TYPE *)destination)", {**NARROW, **WIDE}[function]) + "; finish()"
    text = ""
    if function in WITH_VALUES:
        text += f"WITH_VALUES(values_NAME, {WITH_VALUES[function]})\n"
    if place == "caller":
        text += "SEPARATE static void callee_NAME(void) { WRITE; USE(0); }\n"
    text += f"SEPARATE static void case_NAME(void) {{ {PLACES[place]} USE(0); }}\n"
    for word, meaning in [
        ("WRITE", write),
        ("NAME", f"{function}_{place}"),
        ("TYPE", kind),
        ("COUNT", count),
        ("SIZE", count * unit),
        ("UNIT", unit),
    ]:
        text = text.replace(word, str(meaning))
    return text


@functools.cache
def source():
    path = BUILD / "targets" / os.environ.get("PYTEST_XDIST_WORKER", "main") / "matrix.c"
    path.parent.mkdir(parents=True, exist_ok=True)
    table = ", ".join(f'{{"{f}_{p}", case_{f}_{p}}}' for f, p in CASES)
    path.write_text(
        '#include "matrix.h"\n'
        + "".join(case_source(index, *case) for index, case in enumerate(CASES))
        + f"static const struct matrix_case cases[] = {{{table}}};\n"
        + "int main(int count, char **words)\n"
        + f"{{ return run_matrix(cases, {len(CASES)}, words); }}\n"
    )
    return path


def saved_bytes(program):
    """For each case, the return address and the registers that its prologue pushes."""
    listing = subprocess.run(
        ["objdump", "-d", "--no-show-raw-insn", program], capture_output=True, text=True, check=True
    ).stdout
    bodies = dict(re.findall(r"<case_(\w+)>:\n(.*?)\n\n", listing, re.DOTALL))
    return [
        8 + 8 * len(set(re.findall(r"push +%(rbx|rbp|r1[2-5])", bodies[f"{f}_{p}"])))
        for f, p in CASES
    ]


def command(compiler, flags, heap):
    program = build(source(), flags + " -w", compiler)
    has_variables = "-g" in flags.split()
    return [program, heap, *([0] * len(CASES) if has_variables else saved_bytes(program))]


def planted(log):
    """{case: (room, need)} of the overflows, as the program itself announced them."""
    found = re.findall(r"^case (\w+) 1 (\d+) (\d+)$", log, re.MULTILINE)
    assert len(found) == len(CASES), log[-2000:]
    return {name: (int(room), int(need)) for name, room, need in found}


def assert_all_caught(result, log, has_variables=True, heap="track", checks_names=True):
    reported = {}
    for violation in result.violations:
        name = violation["site"]["function"].split("_", 1)[1]
        function, place = name.split("_")
        buffer = violation["buffer"]
        assert name not in reported, f"{name} was reported twice"
        reported[name] = (buffer["room"], buffer["need"])
        assert buffer["region"] == REGIONS.get(place, "heap"), violation
        is_exact = {"stack": has_variables, "global": True, "heap": heap == "track"}
        assert buffer["bound"] == ("exact" if is_exact[buffer["region"]] else "upper"), violation
        assert violation["contract"] == function or not checks_names, violation
    assert reported == planted(log)
    assert result.summary["violations"] == len(CASES)
    assert (result.summary["lost"], result.summary["exit_status"]) == (0, 0)
