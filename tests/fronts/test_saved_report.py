import json

from hypothesis import given, settings
from hypothesis import strategies as st

from rag import RagError
from rag.fronts.markdown import answer_markdown
from rag.fronts.saved_report import saved_answer
from rag.fronts.web.views import answer_view
from support.answers import FULL


def slots(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


@settings(derandomize=True, deadline=None)
@given(st.data(), st.sampled_from([None, True, 3, 0.5, "text", [], [1], {}, {"a": 1}]))
def test_a_report_with_any_field_replaced_is_shown_or_refused(data, value):
    fields = json.loads(json.dumps(FULL.to_dict()))
    holder, key = data.draw(st.sampled_from(list(slots(fields))))
    holder[key] = value
    try:
        answer = saved_answer(json.dumps(fields))
    except RagError as error:
        assert "damaged at" in str(error) and str(key) in str(error)
    else:
        assert len(answer_view(answer)["causes"]) == len(fields["causes"])
        assert answer_markdown(answer, "").startswith("###")
