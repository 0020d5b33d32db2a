import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from terracal import load_model


@pytest.fixture
def pyfunc(saved, monkeypatch):
    import mlflow.pyfunc

    monkeypatch.setattr(sys, "path", list(sys.path))
    return lambda name: mlflow.pyfunc.load_model(saved / name, suppress_warnings=True)


def test_it_agrees_with_load_model_whatever_the_order_of_columns(pyfunc, pls, unseen):
    served, expected = pyfunc("pls"), pls.predict(unseen)
    pd.testing.assert_frame_equal(served.predict(unseen), expected, check_exact=True)
    pd.testing.assert_frame_equal(served.predict(unseen.iloc[:, ::-1]), expected, check_exact=True)
    assert served.metadata.get_output_schema().input_names() == list(expected.columns)
    assert not any("terracal.zip" in entry for entry in sys.path)


def test_one_row_as_a_frame_a_mapping_or_a_record(pyfunc, pls, unseen):
    served, record = pyfunc("pls"), unseen.iloc[0].to_dict()
    for samples in (unseen[:1], record, [record]):
        pd.testing.assert_frame_equal(served.predict(samples), pls.predict(unseen)[:1])


def test_integer_cells_and_gaps_in_a_plain_table(pyfunc, saved):
    samples = pd.DataFrame({"depth": [9, 9, 9], "S": [20, None, None], "T": [10, 10, "x"]})
    predicted = pyfunc("table").predict(samples)
    expected = load_model(saved / "table").predict(samples[:2].astype(float))
    np.testing.assert_allclose(predicted["prediction"][:2].astype(float), expected["prediction"])
    # As the server writes it: without NaN, which is not JSON.
    records = json.loads(json.dumps(predicted.to_dict("records"), allow_nan=False))
    assert records[2]["prediction"] is None
    assert records[2]["reason"] == "column T holds 'x', not a number"


def test_positions_and_paths_are_refused(pyfunc, saved, unseen):
    from mlflow.exceptions import MlflowException

    served = pyfunc("pls")
    for samples in (unseen.iloc[:, 3:].to_numpy(), str(saved / "pls.input.csv"), [[1, 2]]):
        with pytest.raises(MlflowException, match="matched by name") as caught:
            served.predict(samples)
        assert caught.value.get_http_status_code() == 400


@pytest.fixture
def server(saved, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", saved / "pls"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    process = subprocess.Popen(
        [*command, "--env-manager", "local", "--port", str(port)],
        env=os.environ | {"PATH": path},
        cwd=tmp_path,
        start_new_session=True,
    )
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post(body, kind):
        address = f"http://127.0.0.1:{port}/invocations"
        with opener.open(
            urllib.request.Request(address, body.encode(), {"Content-Type": kind})
        ) as r:
            return pd.DataFrame(json.load(r, parse_constant=pytest.fail)["predictions"])

    try:
        for _ in range(600):
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)) or process.poll() is not None:
                    break
            time.sleep(0.2)
        yield post
    finally:
        os.killpg(process.pid, signal.SIGTERM)
        process.wait()


@pytest.mark.slow
def test_mlflow_models_serve(server, pls, unseen):
    unseen.iloc[1, 10] = np.nan
    expected, columns = pls.predict(unseen), ["prediction", "lower", "upper"]
    split = unseen.to_json(orient="split", index=False, double_precision=15)
    for answer in (
        server(f'{{"dataframe_split": {split}}}', "application/json"),
        server(unseen.iloc[:, ::-1].to_csv(index=False), "text/csv"),
    ):
        np.testing.assert_allclose(answer[columns], expected[columns])
        assert answer["id"].tolist() == expected["id"].tolist()
        assert answer["reason"][1] == expected["reason"][1] != ""
    with pytest.raises(urllib.error.HTTPError) as caught:
        server(unseen.iloc[:, :20].to_csv(index=False), "text/csv")
    assert caught.value.code == 400
    assert b"the model needs 420 to 2400" in caught.value.read()
