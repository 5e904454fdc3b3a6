from pathlib import Path

import pytest

import lipsim as ls


@pytest.fixture
def survey_cases(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "benchmarks")
    import survey_cases

    return survey_cases


def test_every_public_function_preset_and_command_has_a_case(survey_cases):
    assert survey_cases.missing_names() == []


def test_a_new_function_is_missed(survey_cases, monkeypatch):
    monkeypatch.setattr(ls.theory, "__all__", [*ls.theory.__all__, "novelty"])
    monkeypatch.setattr(ls.theory, "novelty", lambda: None, raising=False)
    assert "theory.novelty" in survey_cases.missing_names()
