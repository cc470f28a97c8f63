"""Which line of a log says why a program fails."""

from hypothesis import given
from hypothesis import strategies as st

from kconsole.providers.kubernetes.status.causes.log import KnownError, find_cause
from kconsole.providers.kubernetes.status.pod_log import masked_for_display
from tests.support.tables import table

JAVA = """\
12:00:01 WARN exporter: Connection refused
org.springframework.beans.factory.BeanCreationException: Error creating bean with name 'orders'
\tat org.springframework.beans.Factory.create(Factory.java:12)
Caused by: com.mysql.cj.jdbc.exceptions.CommunicationsException: Communications link failure
The driver has not received any packets from the server.
\t... 40 common frames omitted
Caused by: java.net.UnknownHostException: orders-db
\tat java.net.InetAddress.getAllByName(InetAddress.java:1)"""
PYTHON = """\
Traceback (most recent call last):
  File "db.py", line 3, in connect
    return socket.create_connection(address)
KeyError: 'DATABASE_URL'

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "main.py", line 9, in <module>
    connect()
RuntimeError: no settings"""
GO = """\
level=warn msg="export failed: connection refused"
panic: assignment to entry in nil map

goroutine 1 [running]:
main.main()
\t/src/main.go:12 +0x1d
exit status 2"""
NODE = """\
TypeError: fetch failed
    at node:internal/deps/undici:1 {
  [cause]: Error: connect ECONNREFUSED 10.96.0.9:80
      at TCPConnectWrap.afterConnect (node:net:1) {
    errno: -111
  }
}
Node.js v22.1.0"""
DOTNET = """\
Unhandled exception. System.InvalidOperationException: start-up ---> System.IO.IOException: disk
   at Program.Main()"""


@table(
    "log, line, family",
    {
        "Java": (
            JAVA,
            "Caused by: java.net.UnknownHostException: orders-db",
            KnownError.UNKNOWN_HOST,
        ),
        "Python": (PYTHON, "KeyError: 'DATABASE_URL'", None),
        "Go": (GO, "panic: assignment to entry in nil map", None),
        "Node": (NODE, "[cause]: Error: connect ECONNREFUSED 10.96.0.9:80", KnownError.REFUSED),
        ".NET": (DOTNET, "System.IO.IOException: disk", None),
        "JSON, after its time": (
            '2026-01-01T00:00:00.5Z {"level":"fatal","msg":"open","error":"permission denied"}',
            "fatal: open: permission denied",
            KnownError.PERMISSION,
        ),
        "a last word that says nothing": (
            "bind() to 0.0.0.0:80 failed (98: Address already in use)\nFatal error. Exiting.",
            "bind() to 0.0.0.0:80 failed (98: Address already in use)",
            KnownError.PORT_IN_USE,
        ),
        "no error at all": ("starting\nbucket is gone", "bucket is gone", None),
        "nothing": ("", "", None),
    },
)
def test_the_innermost_cause_is_quoted(log, line, family):
    assert find_cause(log.split("\n"))[:2] == (line, family)


@table(
    "line, family",
    {
        "MySQL's login": ("Access denied for user 'a'@'b'", KnownError.CREDENTIALS),
        "PostgreSQL's login": (
            'password authentication failed for user "a"',
            KnownError.CREDENTIALS,
        ),
        "a replica": (
            "cannot execute INSERT in a read-only transaction",
            KnownError.READ_ONLY_DATABASE,
        ),
        "connections": ("ERROR 1040: Too many connections", KnownError.OUT_OF_CONNECTIONS),
        "a root file system": ("can't create /a: Read-only file system", KnownError.READ_ONLY_DISK),
        "a disk": ("write /data/x: no space left on device", KnownError.FULL_DISK),
        "a setting that is only named": ("max_connections = 100, read_only = off", None),
    },
)
def test_the_usual_errors_are_known(line, family):
    assert find_cause([line]).known_error is family


def test_credentials_are_masked_even_if_no_secret_is_known_to_hold_them():
    lines = [
        "postgres://app:hunter2@db/x",
        "app:hunter2@tcp(db:3306)/x",
        "Server=db;Pwd=hunter2",
        "Authorization: Bearer hunter2hunter2",
        '{"password": "hunter2"}',
    ]
    assert "hunter2" not in "".join(masked_for_display(lines, ()))


@given(
    st.lists(
        st.text() | st.sampled_from(f'{JAVA}\n{PYTHON}\n{NODE}\n{{}}\n{{"msg":[]}}'.split("\n"))
    )
)
def test_any_log_gives_a_line_or_none(lines):
    assert "\n" not in find_cause(lines).line
