import pytest

from turnwise._driver.events import ServerAsked
from turnwise._session.elicitation import Elicitation
from turnwise._views import prompts


def answered(schema, *typed, url=""):
    asked, shown, lines = ServerAsked("id", "db", "Well?", {"properties": schema}, url), [], iter(["y", *typed])
    request = Elicitation(asked, "")
    reply = request.reply(prompts.ask(request, shown.append, lambda prompt: next(lines)))
    assert next(lines, None) is None, "a wrong answer was taken"
    return reply, "\n".join(it.plain for it in shown)


@pytest.mark.parametrize(
    ("schema", "typed", "value"),
    [
        ({"type": "string", "minLength": 2}, ["x", " Ünal "], "Ünal"),
        ({"type": "string"}, ["1"], "1"),
        ({"type": "string", "format": "date"}, ["tomorrow", "2031-03-04"], "2031-03-04"),
        ({"type": "number", "maximum": 1}, ["nan", "2", "０.５"], 0.5),
        ({"type": "integer", "default": 7}, [""], 7),
        ({"type": "boolean"}, ["maybe", "1 2", "No"], False),
        ({"type": "string", "enum": ["eu", "us"], "enumNames": ["Europe", "America"]}, ["america"], "us"),
        ({"type": "string", "oneOf": [{"const": "a", "title": "First"}]}, ["1"], "a"),
        ({"type": "array", "items": {"enum": ["a", "b", "c"]}, "maxItems": 2}, ["1 2 3", "3, 1"], ["a", "c"]),
    ],
)
def test_an_answer_has_the_type_that_was_asked_for(schema, typed, value):
    assert answered({"it": schema}, *typed)[0] == {"action": "accept", "content": {"it": value}}


def test_an_optional_field_can_be_left_out():
    assert answered({"it": {"type": "string"}}, "")[0]["content"] == {}


def test_a_page_to_visit_is_shown_as_text():
    reply, shown = answered({}, url="https://example.org/\u202elogin")
    assert (reply, "https://example.org/⟨U+202E⟩login" in shown) == ({"action": "accept"}, True)
