"""Seeded random Jinja. Expressions mostly have the right types, so that most of them render."""

import random
import re

# Greek letters occur only in someone's text, and Cyrillic ones only in the template.
VARIABLES = {
    "n": 7,
    "nothing": None,
    "words": ["b", "A", "ж", "a"],
    "table": {"k": 1, "items": [2.5, None], "Ж": {"x": True}},
    "messages": [
        {"role": "user", "content": ' αβ, "γ"\n\u2003δ-λ\'\\ \u00a0', "size": 3},
        {"role": "assistant", "content": "ΑΒ,α\r\n\nβ😀\x01", "size": -1},
        {"role": "user", "content": "", "size": 3},
    ],
}

# A capital letter after $ stands for: a String, an Integer, any Number, a List of strings, a Mapping, a
# Boolean, or Anything. Rules are parted by semicolons.
LEAVES = {
    "S": r"""'a'; "ж b"; ''; ','; ' '; '\n'; 'a' "b"; '\x41\u0436\101\q\''; '12'; ' -1.5e2 '; '<&>';
        messages[0].content; messages[1]['content']; messages.0.role; messages[-1].content""",
    "I": "0; 1; 2; 3; -1; -2; n; 1_0; true",
    "N": "0.5; -2.25; 1e3; 1.5e-7; 1e16; 0.1; 3; n",
    "L": "words; []; ['a', 'ж',]; messages | map(attribute='content') | list",
    "M": "table; {}; messages[0]; {'a': 1, 2: 'b', none: [], 'a': 3}",
    "B": "true; False",
    "A": "nothing; missing; messages; (); table.items is defined; table['items']; table.absent",
}
RULES = {
    "S": """$S + $S; $A ~ $A; $S * $I; $S[$I:]; $S[:$I]; $S[$I:$I:$I]; $S[::-1]; $S | trim; $S | trim($S);
        $S.strip(); $S.lstrip($S); $S.rstrip(); $S.upper(); $S | lower; $S | title; $S.title();
        $S | capitalize; $S.replace($S, $S); $S | replace($S, $A, $I); $L | join($S); $S.join($L);
        $A | string; $A | tojson; $A | tojson(indent=$I); $M | tojson(sort_keys=true, separators=($S, $S));
        $S | tojson(ensure_ascii=true); $S | indent; $S | indent($I, $B, blank=$B); $S | reverse;
        $S if $A else $S; $S.removeprefix($S); $S.removesuffix($S); '{}{{{}}}'.format($A, $A);
        messages | join($S, attribute='role'); ($S + $S | safe) ~ ''; ($S | e) ~ ''""",
    "I": """$I + $I; $I - $I; $I * $I; $I // $I; $I % $I; -$I; +$I; $I ** 2; $S | length; $L | count;
        $M | length; $S.find($S); $N | int; $S | int($I); $I | abs; range($I, $I, $I) | sum;
        messages | sum(attribute='size')""",
    "N": "$I; $N + $N; $N - $N; $N * $N; $N / $N; $N // $N; $N % $N; -$N; $N | abs; $S | float; 2 ** -1",
    "L": """$L + $L; $L * $I; $L[$I:]; $L[$I:$I:$I]; [$S, $S]; $S.split(); $S.split($S); $S.split(none, $I);
        $S.split($S, maxsplit=$I); $S.splitlines(); $S | list; $L | sort; $L | sort($B, $B);
        $L | reverse | list; $L | unique | list; $L | select | list; $L | reject('in', $S) | list;
        $L | map('trim') | list; $L | map('replace', $S, $S) | list;
        messages | selectattr('role', 'equalto', 'user') | map(attribute='content') | list;
        messages | rejectattr('size', '>', $I) | map(attribute='role') | list""",
    "M": "{$S: $A, $S: $A}; dict(a=$A); dict($M, k=$A); messages | max(attribute='size')",
    "B": """$A == $A; $A != $A; $N < $N; $N >= $N > $N; $S <= $S; $L > $L; $S in $S; $A not in $L; $S in $M;
        not $A; $S.startswith($S); $S.endswith(($S, $S)); $I is odd; $I is divisibleby 3; $A is defined;
        $A is not none; $A is string; $A is mapping; $A is iterable; $A is sequence; $A is number;
        $A is integer; $A is float; $A is boolean; $A is true; $A is sameas false; $A is eq($A)""",
    "A": """$S; $S; $I; $N; $L; $M; $B; $A and $A; $A or $A; $A if $A; $A | default($A); $A | d($A, true);
        ($A, $A); ($A,); [$A]; $L[$I]; $S[$I]; $M[$S]; $M.get($S); $M.get($S, $A); $L | first; $S | last;
        $L | min; $M.items() | list; $M.values() | list; $M | items | list; $M | dictsort; $A + $A;
        $A < $A; $A | length; $A.k; $A[$A]; range($I) | list; messages | sort(attribute='size')""",
}

# $T stands for more of the template, and $J for the same inside a loop.
STATEMENTS = """{{ $A }}; {{ v }}; {{ ns.v }}; {% set v = $A %}; {% set ns.v = $S %}; {# c #}; $T$T; $T$T$T;
    {% set v, w = $S, $I %}{{ w }}; {% if $A %}$T{% endif %};
    {% if $B %}$T{% elif $B %}$T{% else %}$T{% endif %};
    {% for v in $L %}$J{% endfor %}; {% for v in $L if v > 'a' %}$J$J{% else %}$T{% endfor %};
    {% for k, v in $M.items() %}$J{% endfor %}; {% set v %}$T{% endset %}{{ v }};
    {% set v | trim %}$T{% endset %}; {% filter upper | trim %}$T{% endfilter %};
    {% generation %}$T{% endgeneration %};
    {% macro f(v, w=$A) %}{{ w }}$T{% endmacro %}{{ f($S) }}{{ f(w=$I, v=$S) }}"""
IN_LOOP = """$T; $T$J; {% if $B %}{% break %}{% endif %}$J; {% if loop.first %}{% continue %}{% endif %}$J;
    {{ loop.index, loop.revindex0, loop.last, loop.length }}; {{ loop.previtem }}{{ loop.nextitem }};
    {{ loop.cycle($S, $S) }}"""
DATA = ["", "", "", "ж", " ", "\n", "\n  ", " \t\n\n", "a\r\n ", "\u2003", "} "]


def choose(draw: random.Random, rules: str) -> str:
    return draw.choice(rules.split(";")).strip()


def expression(draw: random.Random, kind: str = "A", depth: int = 4) -> str:
    if depth <= 0 or draw.random() < 0.15:
        return choose(draw, LEAVES[kind])

    def expand(match: re.Match[str]) -> str:
        inner = expression(draw, match[1], depth - 1)
        # Some go without brackets, to test precedence. To jinja2, a dot would go on with a filter's name.
        is_bare = draw.random() < 0.15 and not match.string.startswith(".", match.end())
        return inner if is_bare else f"({inner})"

    return re.sub(r"\$([A-Z])", expand, choose(draw, RULES[kind]))


def template(draw: random.Random, depth: int = 3, rules: str = STATEMENTS) -> str:
    def opener(match: re.Match[str]) -> str:
        return draw.choice(DATA) + match[0] + draw.choice(["", "", "-", "+"])

    def closer(match: re.Match[str]) -> str:
        return draw.choice(["", "", "-", "+" if match[0] != "}}" else ""]) + match[0] + draw.choice(DATA)

    def expand(match: re.Match[str]) -> str:
        if match[1] not in "TJ":
            return f"({expression(draw, match[1], 1)})"
        return template(draw, depth - 1, IN_LOOP if match[1] == "J" else STATEMENTS)

    rule = choose(draw, rules) if depth > 0 else "{{ v }}"
    return re.sub(r"\$([A-Z])", expand, re.sub(r"[%#}]\}", closer, re.sub(r"\{[%#{]", opener, rule)))
