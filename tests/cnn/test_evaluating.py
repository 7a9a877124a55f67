import json
import shutil

import numpy as np
import pytest
from scipy.special import softmax

import mmbench
from mmbench.api.stores import open_cases
from mmbench.cnn.evaluate import scores_of
from mmbench.errors import InputError
from mmbench.stats.calibration import calibration_error, fit_temperature
from tests.mock_run import invoke


def test_scores_against_arithmetic():
    shares = np.array(
        [
            [0.7, 0.2, 0.06, 0.04],
            [0.2, 0.7, 0.06, 0.04],
            [0.02, 0.9, 0.05, 0.03],
            [0.02, 0.9, 0.05, 0.03],
        ]
    )
    scores = scores_of(shares, ["a", "b", "c", "d"], ["a", "a", "b", "unknown"])
    assert scores["f1_macro"] == pytest.approx((2 / 3 + 2 / 4 + 0) / 3)
    assert scores["f1_weighted"] == pytest.approx((2 * 2 / 3 + 2 / 4) / 4)
    assert scores["top3_accuracy"] == 0.75
    assert scores["calibration_error"] == pytest.approx((0.2 + 0.4) / 2)
    assert scores["per_class"]["b"] == {"cases": 1, "precision": 1 / 3, "recall": 1, "f1": 0.5}
    assert scores["confusion"]["counts"][0] == [1, 1, 0, 0, 0]


def test_the_temperature_undoes_overconfidence():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (5000, 6))
    targets = [random.choice(6, p=row) for row in softmax(logits, axis=1)]
    assert fit_temperature(3 * logits, targets) == pytest.approx(3, rel=0.05)
    shares = softmax(logits, axis=1)
    assert calibration_error(shares.max(1), shares.argmax(1) == targets) < 0.03


def test_a_faultless_validation_set_does_not_make_guesses_certain():
    logits = np.eye(4) * 5
    assert softmax(logits / fit_temperature(logits, range(4)), axis=1).max() < 0.9


def test_several_checkpoints_stand_side_by_side(painted, checkpoint, tmp_path):
    twin = shutil.copytree(checkpoint, tmp_path / "twin")
    shown = invoke("cnn", "eval", checkpoint, twin, "--cases", painted).stdout
    assert shown.count("test_resnet") == 2 and shown.count("CONFUSION") == 2


def test_loose_photos_get_the_same_cues_as_their_cases(painted, checkpoint):
    case = open_cases(painted).cases[0]
    stored = mmbench.predict_cues(checkpoint, cases=painted)["predictions"][0]
    shown = invoke("cnn", "predict", checkpoint, case.photo.path, painted / "c01.png", "--json")
    new, taught = json.loads(shown.stdout)["predictions"]
    assert new["cues"] == stored["cues"] and new["cues"].startswith("acne; ")
    assert (new["learned"], taught["learned"]) == ("no", "yes")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"format": 2}, "has format 2"),
        ({"network": "local-dir:."}, "timm has no network"),
        ({"network": "resnet18"}, "do not fit resnet18"),
        ({"weights_sha256": "0"}, "not the file that checkpoint.json describes"),
    ],
)
def test_a_strangers_checkpoint_is_checked(painted, checkpoint, tmp_path, edit, message):
    card = shutil.copytree(checkpoint, tmp_path / "copy") / "checkpoint.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | edit))
    with pytest.raises(InputError, match=message):
        mmbench.predict_cues(card.parent, [painted / "c01.png"])


def test_a_cues_file_holds_what_its_name_says(painted, checkpoint, tmp_path):
    with pytest.raises(InputError, match="must end in"):
        mmbench.predict_cues(checkpoint, [painted / "c01.png"], out=tmp_path / "cues.xlsx")


def test_whoever_may_read_the_card_may_read_the_weights(checkpoint):
    card, weights = (checkpoint / name for name in ("checkpoint.json", "model.safetensors"))
    assert weights.stat().st_mode == card.stat().st_mode
