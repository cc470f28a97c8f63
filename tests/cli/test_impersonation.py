"""`--as` and `--as-group`."""

from tests.support.objects import config_map, file


def test_the_server_sees_the_user_and_the_groups(kconsole_ns, kubectl):
    kubectl.create(config_map())
    kubectl("create", "rolebinding", "readers", "--clusterrole=view", "--group=readers")
    kubectl.wait_until_allowed("ada", "list", "configmaps", "--as-group=readers")
    assert 'User "ada" cannot list' in kconsole_ns("describe", "cm", "--as", "ada", code=1).err
    reader = ("--as", "ada", "--as-group", "other", "--as-group", "readers")
    assert "settings" in kconsole_ns("describe", "cm", *reader).out
    kconsole_ns("apply", file(config_map(a="1")), "--yes", *reader, code=1)
    assert "data" not in kubectl.get("cm/settings")
    assert "needs --as" in kconsole_ns("describe", "cm", "--as-group", "readers", code=2).err
