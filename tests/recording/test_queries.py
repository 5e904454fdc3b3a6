import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lipsim as ls

REC = ls.Recording(
    {
        "rt": [0.3, 0.5, np.nan, 0.9, 1.4, 2.0],
        "coherence": [0, -0.064, 0.064, 0.512, -0.512, 0],
        "choice": [0, 1, -1, 1, 0, 1],
        "subject": ["01", "10", "10", "a&b", "01", None],
        "eye (deg)": np.array([3, 9, 1, 2, 5, 0], np.uint8),
        "flag": [True, False] * 3,
        "day": pd.date_range("2020-01-01", periods=6),
    }
)


def selected(query):
    return REC.select(query).trials["trial_id"].tolist()


numbers = st.recursive(
    st.sampled_from(["rt", "coherence", "choice", "abs(coherence)", "-rt", "rt ** 2", "rt / 2"]),
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner),
    max_leaves=3,
)
comparisons = st.one_of(
    st.builds(
        "{} {} {}".format, numbers, st.sampled_from(["<", "<=", "==", "!=", ">=", ">"]), st.integers(-1, 2)
    ),
    st.builds("0 < {} <= 0.9".format, numbers),
    st.sampled_from(["flag", "subject == '10'", "outcome != 'choice'", "choice not in (0, -1)", "rt.isna()"]),
)
queries = st.recursive(
    comparisons,
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from(["and", "or", "&", "|"]), inner)
        | st.builds("{}({})".format, st.sampled_from(["not ", "~"]), inner)
    ),
    max_leaves=4,
)


@given(queries)
def test_a_query_selects_what_pandas_does(query):
    assert selected(query) == REC.trials.query(query, engine="python").index.tolist()


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("subject == 'a&b' | index == 0", [0, 3]),
        ("subject.str.startswith('0')", [0, 4]),
        ("subject in ['10', 'nobody']", [1, 2]),
        ("`eye (deg)` - 4 < 0", [0, 2, 3, 5]),
        (" rt.between(0.4, 1) and choice.isin([1])", [1, 3]),
        ("rt > rt.quantile(0.5)", [4, 5]),
        ("day > '2020-01-05'", [5]),
        ("flag == 0 and rt < inf", [1, 3, 5]),
    ],
)
def test_names_text_and_methods(query, rows):
    assert selected(query) == rows


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("subject != 10", "subject holds text, such as '01'; put the value in quotes"),
        ("subject not in [1, 10]", "in quotes"),
        ("subject.isin([10])", "in quotes"),
        ("outcome != 0", "in quotes"),
        ("'1' != choice", "choice holds numbers.*without quotes"),
        ("rt.to_csv('x')", "only compares"),
        ("rt.values.tofile('x')", "only compares"),
        ("rt.__class__ == 1", "only compares"),
        ("rt > 1/0", "dividing by zero"),
        ("rt > 9**9**9**9", "no finite answer"),
        ("subject * 10**10 == 'a'", "needs numbers"),
        ("rt = 1", "write it like"),
        ("rt > 1\nrt < 2", "write it like"),
        ("subject.str.contains('(')", "write it like"),
        ("not choice", "true or false"),
        ("rt > " + "-" * 5000 + "1", "write it like"),
    ],
    ids=lambda text: text[:24],
)
def test_anything_but_a_sound_comparison_is_refused_in_one_line(tmp_path, monkeypatch, query, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=message) as refusal:
        REC.select(query)
    assert "\n" not in str(refusal.value)
    assert not os.listdir()
