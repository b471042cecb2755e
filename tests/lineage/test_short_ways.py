"""What the engine does only for speed must give the answers of the long way."""

from sqlglot import exp

from headwater.lineage import catalog, parsing
from headwater.lineage.dialects import rules_for
from headwater.lineage.flow import formula, printing
from headwater.lineage.query import sources
from headwater.lineage.query.scope import Scope
from headwater.lineage.text import lexer
from tests.support import cases


class Forgetful(dict):
    def __setitem__(self, key, value):
        pass


def by_sqlglot(root):
    ours = printing.copy_of(root)
    return ours and ours._replace(pairs=list(zip(root.dfs(), root.copy().dfs(), strict=True)))


def test_every_case_has_the_same_answer_without_them(monkeypatch):
    known = cases.load_cases()
    short = {name: cases.analyze_case(case).to_dict() for name, case in known.items()}

    monkeypatch.setattr(Scope, "sole_column", lambda *_: None)
    monkeypatch.setattr(sources, "bare_name", lambda *_: None)
    monkeypatch.setattr(lexer, "_with_plain_strings", lambda *_: None)
    monkeypatch.setattr(formula, "_plain_text", lambda *_: None)
    monkeypatch.setattr(formula, "copy_of", by_sqlglot)
    monkeypatch.setattr(printing, "_idle_generators", Forgetful())
    monkeypatch.setattr(catalog, "_is_plain", lambda *_: False)
    monkeypatch.setattr(parsing, "rough_reads", lambda *_: 10**12)

    for name, case in known.items():
        assert cases.analyze_case(case).to_dict() == short[name], name


def test_an_alias_that_the_printer_makes_up_does_not_depend_on_what_it_printed_before():
    unnamed = exp.TableAlias(columns=[exp.to_identifier("x")])
    texts = [printing.printed(unnamed.copy(), rules_for("postgres")) for _ in range(2)]
    assert texts == ["_t0(x)"] * 2
