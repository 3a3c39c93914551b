"""Draws the output of `tmux capture-pane -e` as SVG. The argument is the pane's width."""

import html
import re
import sys

CELL, ROW, MARGIN = 8.4, 18, 14
INK, PAPER = "#d5d9e0", "#16191f"
COLOURS = ["#16191f", "#ef6b73", "#8fcf7a", "#f0c467", "#6cb2f7", "#c792ea", "#62c8d6", INK]
FONTS = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"


def restyled(style, codes):
    """The style after one escape code. Only the first eight colours are known."""
    style, codes = dict(style), [int(code or 0) for code in codes.split(";")]
    while codes:
        code = codes.pop(0)
        if code == 0:
            style = {}
        elif code in (1, 2, 7):
            style[{1: "bold", 2: "dim", 7: "reversed"}[code]] = True
        elif code == 38:
            style["ink"] = COLOURS[codes[1]]
            del codes[:2]
        elif 30 <= code <= 37 or code == 39:
            style["ink"] = COLOURS[min(code - 30, 7)]
    return style


def shapes(text, column, row, style):
    """Each word has its own place and length, so that the columns line up in any font."""
    top, ink = MARGIN + row * ROW, style.get("ink", INK)
    look = ' opacity=".55"' * style.get("dim", False)

    def box(start, cells, y, height):
        x, width = MARGIN + (column + start) * CELL, cells * CELL
        return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{ink}"{look}/>'

    if style.get("reversed"):
        yield box(0, len(text), top, ROW)
        ink = PAPER
    for rule in re.finditer("─+", text):
        yield box(rule.start(), len(rule[0]), top + ROW // 2, 1)
    look += ' font-weight="bold"' * style.get("bold", False)
    for words in re.finditer("[^ ─]+(?: [^ ─]+)*", text):
        x, width = MARGIN + (column + words.start()) * CELL, len(words[0]) * CELL
        place = f'x="{x:.1f}" y="{top + 14}" textLength="{width:.1f}"'
        yield f'<text {place} fill="{ink}"{look}>{html.escape(words[0])}</text>'


def main():
    rows, style = sys.stdin.read().splitlines(), {}
    width, height = round(int(sys.argv[1]) * CELL) + 2 * MARGIN, len(rows) * ROW + 2 * MARGIN
    size = f'width="{width}" height="{height}"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {height}"')
    print(f'  font-family="{FONTS}" font-size="14">')
    print(f'<title>ao top</title><rect {size} rx="8" fill="{PAPER}"/>')
    for row, line in enumerate(rows):
        column = 0
        for codes, text in re.findall("\x1b\\[([0-9;]*)m|([^\x1b]+)", line):
            if text:
                sys.stdout.writelines(shapes(text, column, row, style))
                column += len(text)
            else:
                style = restyled(style, codes)
        print()
    print("</svg>")


main()
