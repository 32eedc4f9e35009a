"""Writes sections' tables as LaTeX that needs no package."""

from __future__ import annotations

import re

from .. import text
from ..charts import Section, Table

HEAD = "% Written by tributary-report portability. Include it with \\input; it needs no package.\n"
# A float cannot break across pages, so a long table is written in parts.
ROWS_PER_FLOAT = 30
# A column with a longer cell than this is wrapped.
MAX_UNWRAPPED_LETTERS = 40
# About as many letters as fit across an article in the smallest style. The space between two columns counts as two.
MAX_LETTERS_ACROSS = 104
# Only TeX knows the width of the text. It sets a table in each of these styles in turn, until one fits.
STYLES = (r"\footnotesize", *(rf"\{size}\tabcolsep=3pt" for size in ("footnotesize", "scriptsize", "tiny")))
ESCAPES = {
    **{letter: "\\" + letter for letter in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    # The default font encoding has other glyphs in these places.
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    # After the \\ that ends a row, these would be read as its arguments.
    **{letter: "{" + letter + "}" for letter in "[]*"},
}
# Pairs that TeX would join into a dash, a quotation mark or an inverted mark.
LIGATURE = re.compile(r"([-'`,])(?=\1)|([!?])(?=`)")


def escaped(words: str) -> str:
    """LaTeX that prints `words` as they are."""
    return LIGATURE.sub(r"\g<0>{}", "".join(ESCAPES.get(letter, letter) for letter in text.printable(words)))


def is_numeric(column: list[str]) -> bool:
    return any(re.fullmatch(r"[\d.,]+( to [\d.,]+|%)?", cell) for cell in column)


def is_prose(column: list[str]) -> bool:
    """A case's id may be long too, but has no space at which to break."""
    has_long_word = any(len(word) > MAX_UNWRAPPED_LETTERS // 2 for cell in column for word in cell.split())
    return max(map(len, column)) > MAX_UNWRAPPED_LETTERS and not has_long_word


def column_formats(columns: list[list[str]]) -> str:
    are_long = list(map(is_prose, columns))
    wrapped = rf"p{{{0.3 / max(sum(are_long), 1):.2f}\linewidth}}"
    return "".join(wrapped if is_long else "r" if is_numeric(own) else "l" for own, is_long in zip(columns, are_long))


def narrow_parts(rows: list[list[str]]) -> list[list[list[str]]]:
    """Divides a table that is too wide among several. Each repeats the first columns, which name the rows."""
    columns = [list(column) for column in zip(*rows)]
    has_figures = (
        any(re.search(r"^([\d.,]+\b|n/a|withheld|not measured)", cell) for cell in own[1:]) for own in columns[1:]
    )
    names = next((number for number, is_figure in enumerate(has_figures, 1) if is_figure), len(columns))

    def letters(part: list[list[str]]) -> int:
        return sum(2 + (MAX_LETTERS_ACROSS // 3 if is_prose(own[1:]) else max(map(len, own))) for own in part)

    parts: list[list[list[str]]] = []
    for column in columns[names:]:
        if not any(column[1:]):
            continue
        if parts and letters([*columns[:names], *parts[-1], column]) <= MAX_LETTERS_ACROSS:
            parts[-1].append(column)
        elif parts and column[0].endswith("interval"):  # it stays beside its figure
            parts.append([parts[-1].pop(), column])
        else:
            parts.append([column])
    return [[list(row) for row in zip(*columns[:names], *part)] for part in list(filter(None, parts)) or [[]]]


def floats_of(table: Table, remarks: list[str]) -> list[str]:
    return [
        each
        for number, rows in enumerate(narrow_parts(table.rows))
        for each in floats_of_part(table, rows, remarks, is_continued=number > 0)
    ]


def floats_of_part(table: Table, part: list[list[str]], remarks: list[str], is_continued: bool) -> list[str]:
    """Each float holds the key and the notes, so that it can be copied into a paper alone."""
    heading, *rows = part
    columns = column_formats([list(column) for column in zip(*rows)])
    count = ROWS_PER_FLOAT // (2 if "p{" in columns else 1)  # wrapped rows are taller

    def line(cells: list[str]) -> str:
        return " & ".join(map(escaped, cells)) + r" \\"

    return [
        "\n".join(
            [
                r"\begin{table}[htbp]",
                rf"\caption{{{escaped(table.title + ', continued' * (is_continued or first > 0))}}}",
                r"\def\tributarytable{%",
                rf"\begin{{tabular}}{{{columns}}}",
                r"\hline",
                line(heading),
                r"\hline",
                *map(line, rows[first : first + count]),
                r"\hline",
                r"\end{tabular}}",
                rf"\sbox0{{{STYLES[0]}\tributarytable}}",
                *(rf"\ifdim\wd0>\linewidth\sbox0{{{style}\tributarytable}}\fi" for style in STYLES[1:]),
                r"\begin{center}\usebox0\end{center}",
                r"\footnotesize",
                *(escaped(remark) + r"\par" for remark in [table.caption, *remarks] if remark),
                r"\end{table}",
            ]
        )
        for first in range(0, len(rows), count)
    ]


def latex_of(sections: list[Section], caveats: list[str]) -> str:
    """`caveats` are about the runs, and so apply to every table."""
    floats = [
        each
        for section in sections
        for table in section.tables
        for each in floats_of(table, list(dict.fromkeys([*section.key, *caveats, *section.notes])))
    ]
    # LaTeX gives up if too many floats wait for a page.
    parts = [each + "\n\\clearpage" * (number % 12 == 0) for number, each in enumerate(floats, 1)]
    return HEAD + "\n\n".join(parts) + "\n"
