"""scikit-learn's nets, and a published transformer."""

import io

import numpy as np
import onnxruntime
import pytest
import skl2onnx
from huggingface_hub import hf_hub_download
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import retape

# A few iterations are enough here, and scikit-learn warns of that.
pytestmark = pytest.mark.filterwarnings("ignore")

X = np.random.default_rng(0).normal(3, 2, (40, 4)).astype(np.float32)


def imported(estimator, **options):
    return retape.onnx.load(
        io.BytesIO(skl2onnx.to_onnx(estimator, X[:1]).SerializeToString()), **options
    )


@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic", "identity"])
def test_a_regressor_has_its_predictions_and_their_slopes(activation):
    mlp = MLPRegressor(
        hidden_layer_sizes=(5, 3), activation=activation, max_iter=20, random_state=0
    )
    estimator = make_pipeline(StandardScaler(), mlp).fit(X.astype(np.float64), X[:, 0] * X[:, 1])
    net = imported(estimator)
    assert sum(p.numel() for p in net.parameters()) == 25 + 18 + 4
    x = retape.tensor(X, requires_grad=True)
    y = net(x)
    np.testing.assert_allclose(y.detach().numpy()[:, 0], estimator.predict(X), atol=1e-5)
    steps = 1e-6 * np.eye(4)
    slopes = [(estimator.predict(X + h) - estimator.predict(X - h)) / 2e-6 for h in steps]
    np.testing.assert_allclose(retape.autograd.grad(y.sum(), x)[0].numpy().T, slopes, atol=1e-5)


@pytest.mark.parametrize("classes", [[3, 7], [1, 5, 9]])
def test_a_classifier_has_its_labels_and_probabilities(classes):
    estimator = MLPClassifier(hidden_layer_sizes=5, max_iter=20, random_state=0)
    estimator.fit(X, np.resize(classes, len(X)))
    labels, probabilities = imported(estimator)(retape.tensor(X))
    assert labels.tolist() == estimator.predict(X).tolist()
    np.testing.assert_allclose(
        probabilities.detach().numpy(), estimator.predict_proba(X), atol=1e-6
    )


def test_labels_in_text_can_be_left_out():
    estimator = MLPClassifier(hidden_layer_sizes=5, max_iter=20, random_state=0)
    estimator.fit(X, np.resize(["a", "b", "c"], len(X)))
    with pytest.raises(OSError, match=r"(?s)tensors of string.*the option `outputs`"):
        imported(estimator)
    probabilities = imported(estimator, outputs=["output_probability"])(retape.tensor(X))
    np.testing.assert_allclose(
        probabilities.detach().numpy(), estimator.predict_proba(X), atol=1e-6
    )


def test_minilm_agrees_with_onnxruntime_and_can_be_tuned_and_handed_on(tmp_path):
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    net, session = retape.onnx.load(path), onnxruntime.InferenceSession(path)
    assert sum(p.numel() for p in net.parameters()) == 22_565_376  # BERT's, without its pooler
    compiled = retape.compile(net, fullgraph=True)

    def tokens(batch, length):
        ids = retape.randint(1000, 30000, (batch, length))
        mask = (retape.arange(length) < length - retape.arange(batch)[:, None]).long()
        return {"input_ids": ids, "attention_mask": mask, "token_type_ids": retape.zeros_like(ids)}

    def check(model, session, inputs):
        (expected,) = session.run(None, {name: x.numpy() for name, x in inputs.items()})
        with retape.no_grad():
            np.testing.assert_allclose(model(**inputs).numpy(), expected, atol=2e-5)

    for shape in (1, 7), (3, 33):
        check(net, session, tokens(*shape))
    for _ in range(6):
        check(compiled, session, tokens(2, 9))
    assert compiled.report().replayed_calls > 0

    inputs = tokens(2, 9)
    optimizer = retape.optim.SGD(net.parameters(), lr=1e-2)
    loss = net(**inputs)[:, 0].square().mean()
    loss.backward()
    assert all(p.grad.isfinite().all() for p in net.parameters())
    optimizer.step()
    assert net(**inputs)[:, 0].square().mean() < loss

    tuned = tmp_path / "tuned.onnx"
    retape.onnx.export(net, tuple(inputs.values()), tuned, True, input_names=list(inputs))
    check(net, onnxruntime.InferenceSession(tuned), tokens(5, 9))
