"""The one table of timings, as Markdown. Each row sets contrace beside a peer or a floor."""

misses = []


def section(title):
    print(f"\n### {title}\n\n| Work | contrace | Beside | | Ratio | Target |")
    print("|---|--:|---|--:|--:|---|")


def figure(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def row(work, unit, ours, peer, theirs, most=None):
    """Less is better, and `most` is the highest ratio that meets the target."""
    ratio = ours / theirs
    target = "" if most is None else f"{most:.3g}, {'met' if ratio <= most else '**missed**'}"
    if most is not None and ratio > most:
        misses.append(work)
    print(
        f"| {work} | {figure(ours)} {unit} | {peer} | {figure(theirs)} {unit} "
        f"| {ratio:.2f} | {target} |"
    )
