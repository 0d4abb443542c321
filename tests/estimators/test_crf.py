"""sklearn-crfsuite's features give what the program gives on CRFsuite's format."""

import pickle

import ergon
import numpy as np
from sklearn.model_selection import cross_val_score
from support import EstimatorTest, program

FEATURES = [
    {"word": "the", "bias": 1.0, "upper": False, "around": {"next": ["cat", "c"]}},
    {"word": "cat", "bias": np.float32(1), "upper": np.True_, "length": 3},
]
LINES = (
    "DET\tword\\:the\tbias\tupper:0\taround\\:next\\:cat\taround\\:next\\:c\n"
    "NOUN\tword\\:cat\tbias\tupper\tlength:3\n\n"
)


class CrfTest(EstimatorTest):
    X, y = [FEATURES] * 6, [["DET", "NOUN"]] * 6

    def test_it_is_the_programs(self):
        (self.folder / "d.txt").write_text(LINES * 6)
        program(
            "fit",
            "crf",
            self.folder / "d.txt",
            "-o",
            self.folder / "m.pt",
            "--c1",
            0.1,
            "--c2",
            0.1,
            "--all-transitions",
        )
        theirs = ergon.load(self.folder / "m.pt")
        ours = ergon.CRF("lbfgs", c1=0.1, c2=0.1, all_possible_transitions=1)
        ours = pickle.loads(pickle.dumps(ours.fit(self.X, self.y)))
        self.assertIn(("around:next:cat", "DET"), ours.state_features_)
        self.assertEqual(ours.state_features_, theirs.state_features_)
        self.assertEqual(ours.transition_features_, theirs.transition_features_)
        self.assertEqual(ours.predict([FEATURES, []]).tolist(), [["DET", "NOUN"], []])
        self.assertEqual(ergon.utils.flatten(ours.predict(self.X[:2])), ["DET", "NOUN"] * 2)
        (marginals,) = ours.predict_marginals([FEATURES])
        self.assertAlmostEqual(sum(marginals[1].values()), 1)
        self.assertGreater(marginals[1]["NOUN"], 0.9)

    def test_model_selection(self):
        scores = cross_val_score(
            ergon.CRF(), self.X, self.y, cv=2, scoring=ergon.scorers.sequence_accuracy
        )
        self.assertEqual(scores.tolist(), [1, 1])

    def test_bad_input_names_its_cause(self):
        for X, y, cause in (
            ([[{"word": None}]], [["A"]], "is None"),
            ([FEATURES], [["A"]], "label"),
            ([FEATURES], [[1, 2]], "must be a string"),
            (FEATURES, [["A"], ["B"]], "list of items"),
            (self.X, self.y[1:], "shorter"),
        ):
            with self.subTest(cause), self.assertRaisesRegex(ValueError, cause):
                ergon.CRF().fit(X, y)
