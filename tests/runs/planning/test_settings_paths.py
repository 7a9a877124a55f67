"""Which values of a settings file are paths from its folder."""

from mmbench.curation.settings import load_settings
from mmbench.runs.planning.config import load_experiment

FREE = {"cases": "pilot", "prompts": "p", "adapter": "tuned", "model": "hf:tuned"}
TABLES = ("extra_body", "headers", "query", "processor", "chat_template")


def written(folder, text):
    (folder / "tuned").mkdir()
    (folder / "a.toml").write_text(text)
    return folder / "a.toml"


def free_tables():
    inline = ", ".join(f'{key} = "{value}"' for key, value in FREE.items())
    return "".join(f"{table} = {{ {inline} }}\n" for table in TABLES)


def test_only_an_experiments_paths_are_rewritten(tmp_path):
    text = f"""
        cases = "pilot"
        doctors = {{ cases = "openai:hf:tuned", b = "hf:tuned", c = "reference:old" }}
        patient = "p=hf:tuned"
        assessor = "hf:."
        arms = [{{ name = "hf:tuned", doctor = "prompts", cues = "cnn" }}]
        [models."hf:."]
        model = "openai:judge"
        [models.prompts]
        model = "hf:tuned"
        adapter = "tuned"
        {free_tables()}
    """
    found, tuned = load_experiment(written(tmp_path, text)), tmp_path / "tuned"
    model = found.models["prompts"]
    assert [getattr(model, table) for table in TABLES] == [FREE] * len(TABLES)
    assert (model.model, model.adapter) == (f"hf:{tuned}", str(tuned))
    assert (found.cases, found.patient) == (str(tmp_path / "pilot"), f"p=hf:{tuned}")
    assert found.doctors == (
        "cases=openai:hf:tuned",
        f"b=hf:{tuned}",
        f"c=reference:{tmp_path}/old",
    )
    assert (found.arms[0].name, found.arms[0].cues) == ("hf:tuned", tmp_path / "cnn")
    assert found.model(found.assessor).settings.model == "openai:judge"


def test_only_a_builds_paths_are_rewritten(tmp_path):
    text = f"""
        exclude = ["old", "hf:tuned"]
        group_column = "hf:tuned"
        watermark_model = "hf:tuned"
        [complaint_model]
        model = "hf:tuned"
        {free_tables()}
    """
    found = load_settings(written(tmp_path, text), {})
    assert [getattr(found.complaint_model, table) for table in TABLES] == [FREE] * len(TABLES)
    assert found.watermark_model.model == found.complaint_model.model == f"hf:{tmp_path}/tuned"
    assert (found.exclude, found.group_column) == ((str(tmp_path / "old"), "hf:tuned"), "hf:tuned")
