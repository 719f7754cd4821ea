"""Reaching the brokers, and what is said when that fails."""

import os

import pytest

from deploy.kafka.broker import free_ports
from streamcode.errors import OptionError
from streamcode.service.kafka.cluster import Cluster
from tests.support.kafka import PASSWORD, USER


def one_line(done):
    assert done.returncode != 0
    (line,) = done.stderr.splitlines()
    return line


@pytest.mark.parametrize("sasl", [None, "PLAIN", "SCRAM-SHA-256", "scram-sha-512"])
async def test_tls_and_sasl(rig, kafka, sasl):
    await rig.create()
    await rig.send(20)
    certificate = {"cert_file": kafka.folder / "client.pem", "key_file": kafka.folder / "client.key"}
    login = {"sasl": sasl, "username": USER, "password": PASSWORD} if sasl else certificate
    address = kafka.addresses["SASL_SSL" if sasl else "SSL"]
    rig.cluster = Cluster(address, ca_file=kafka.folder / "broker.pem", **login)
    await rig.cluster.check()
    async with rig.worker():
        await rig.comes_back()
    assert PASSWORD not in repr(rig.cluster)


def test_wrong_brokers_credentials_and_topics_give_one_line(streamcode, kafka, topic, tmp_path):
    def serve(address, *options, **variables):
        topics = ("--input", topic("missing"), "--output", topic())
        return one_line(
            streamcode("serve", "--kafka", address, *topics, *options, env=os.environ | variables)
        )

    assert "nothing listens" in serve(f"127.0.0.1:{free_ports(1)[0]}")
    assert "--tls-ca" in serve(kafka.addresses["SSL"], "--tls")
    assert "check the address, --tls," in serve(kafka.addresses["SSL"])
    trusting = (kafka.addresses["SSL"], "--tls-ca", kafka.folder / "broker.pem")
    assert "--tls-cert" in serve(*trusting)
    certificate = ("--tls-cert", kafka.folder / "client.pem", "--tls-key", kafka.folder / "client.key")
    assert "no topic 'missing-" in serve(*trusting, *certificate)
    secure = (kafka.addresses["SASL_SSL"], "--tls-ca", kafka.folder / "broker.pem", "--username", USER)
    for sasl in ("PLAIN", "SCRAM-SHA-256"):
        line = serve(*secure, STREAMCODE_SASL=sasl, STREAMCODE_PASSWORD="not-this-one")
        assert "refused the username or password" in line
        assert "not-this-one" not in line
    (tmp_path / "password").write_text(PASSWORD + "\n")
    assert "no topic 'missing-" in serve(*secure, "--sasl", "PLAIN", "--password-file", tmp_path / "password")


@pytest.mark.parametrize("hosts", ["", ":9092", "a:1,", "a:port", "PLAINTEXT://a:1", "user:hunter2@a:1"])
def test_what_is_no_list_of_brokers_is_refused_and_no_password_is_shown(hosts):
    with pytest.raises(OptionError, match="--kafka") as refusal:
        Cluster(hosts)
    assert "hunter2" not in str(refusal.value)
