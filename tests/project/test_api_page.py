import ast

import pytest

from docs.make_api import PAGE, describe, make_page


def test_the_api_page_is_up_to_date():
    assert PAGE.read_text("utf-8") == make_page(), "Run: python docs/make_api.py"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def run(top_k): pass", "needs a docstring"),
        ("def run(top_k): 'Rank.'", r"takes \['top_k'\], but its docstring lists \[\]"),
        ("def run(): ':param top_k: How many.'", r"takes \[\], but its docstring lists \['top_k'\]"),
    ],
)
def test_a_docstring_must_list_exactly_the_arguments(source, message):
    with pytest.raises(ValueError, match=message):
        list(describe("haystack_fbc", ast.parse(source).body[0]))
