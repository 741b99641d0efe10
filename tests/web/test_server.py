"""What the page's server admits, reads and leaves behind."""

import http.client
import json
import signal
import socket
import subprocess
import sys
from urllib.parse import quote, urlsplit

import psutil
import pytest

TABLE = b"x,y\n" + b"".join(b"%d,%d\n" % (k, 2 * k + k % 3) for k in range(30))


def ask(served, path, body=None, whole=False, **headers):
    """`path` is under the token, unless it is `whole`."""
    parts = urlsplit(served.address)
    connection = http.client.HTTPConnection(parts.hostname, parts.port, timeout=60)
    method = "GET" if body is None else "POST"
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request(method, path if whole else parts.path + path, body, headers)
    response = connection.getresponse()
    text = response.read().decode()
    connection.close()
    return response.status, text


def fit(served, form="target=1"):
    ask(served, "fit", form)
    while (answer := ask(served, "status"))[0] == 202:
        pass
    return json.loads(answer[1])


def kept(served):
    return list(served.scratch.glob("unbend-app-*/*/*"))


def test_it_listens_on_loopback_alone(served):
    assert ask(served, "")[0] == 200
    listening = [
        c.laddr
        for c in psutil.Process(served.process.pid).net_connections()
        if c.status == "LISTEN"
    ]
    assert [(each.ip, each.port) for each in listening] == [
        ("127.0.0.1", urlsplit(served.address).port)
    ]


def test_a_request_needs_the_token_the_host_and_the_origin(served):
    parts = urlsplit(served.address)
    for path in "/", "/app.js", "/status", parts.path[:-2] + "/", "/%C3%A9/", f"/x{parts.path}":
        assert ask(served, path, whole=True)[0] == 403
    assert ask(served, "/open?name=t.csv", TABLE, whole=True)[0] == 403
    for host in "example.invalid", f"example.invalid:{parts.port}", f"localhost:{parts.port}":
        assert ask(served, "", Host=host)[0] == 403
    assert ask(served, "open?name=t.csv", TABLE, Origin="http://example.invalid")[0] == 403
    assert not kept(served)


def test_no_name_from_the_browser_is_a_path(served, tmp_path):
    (private := tmp_path / "private.csv").write_text("secret_column,b\n1,2\n")
    for name in str(private), f"../../../{private.name}", "*", "-", "..", "", "a\0b", "é" * 300:
        status, text = ask(served, f"open?name={quote(name)}", TABLE)
        assert status == 200 and "30 rows" in text and "secret_column" not in text
        assert [path.read_bytes() for path in kept(served)] == [TABLE]
    assert "There is no example" in ask(served, "example", f"example={quote(str(private))}")[1]
    assert "Predicts y" in fit(served, "target=1&scheduler=x&report=y")["verdict"]
    for name in "..%2Fmodel.json", quote(str(private), safe=""), "other.csv":
        assert ask(served, f"files/{name}")[0] == 404
    assert private.read_text().startswith("secret_column")


def test_a_file_past_the_limit_is_refused_before_it_is_read(served):
    status, text = ask(served, "open?name=t.csv", b"", Content_Length=str(10**9 + 1))
    assert (status, kept(served)) == (413, []) and "up to 1 GB" in text
    assert ask(served, "choose", b"", Content_Length=str(10**7))[0] == 413


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_uploads_go_when_it_stops(served, how):
    ask(served, "open?name=t.csv", TABLE)
    fit(served)
    ask(served, "predict?name=new.csv", TABLE)
    assert sorted(path.name for path in kept(served)) == ["new.csv", "predictions.csv", "t.csv"]
    served.process.send_signal(how)
    served.process.wait(30)
    assert not list(served.scratch.iterdir())


def test_a_file_on_the_command_line_is_read_where_it_is(serving, examples):
    with serving(examples / "mtcars.csv") as served:
        assert "mtcars.csv · 32 rows" in ask(served, "")[1] and not kept(served)


def test_a_busy_port_or_a_missing_file_is_an_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        for arguments, message in (["--port", port], "Cannot use --port"), (["no.csv"], "no.csv"):
            command = [sys.executable, "-m", "unbend", "app", "--no-open", *arguments]
            done = subprocess.run(command, capture_output=True, text=True, timeout=60)
            assert done.returncode == 2 and message in done.stderr
