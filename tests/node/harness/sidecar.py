"""Read the sidecar as its users do."""

import http.client
import socket
import ssl

from tests.node.harness.deploy import SERVER_NAME, secret
from tests.node.harness.machine import ADDRESS
from tests.node.harness.waiting import eventually
from tests.support.metrics import Metrics

PORT = 9178


class Sidecar:
    def __init__(self, cluster, daemon, name="dranet-sidecar", server_name=SERVER_NAME, port=PORT):
        self._port = port
        self._daemon = daemon
        self._server_name = server_name
        self._token = secret(cluster, f"{name}-scraper", "token", daemon.namespace)
        authority = secret(cluster, f"{name}-tls", "ca.crt", daemon.namespace)
        self._tls = ssl.create_default_context(cadata=authority)

    def _get(self, path):
        # The certificate is for the Service's name, which nothing here resolves.
        with (
            socket.create_connection((ADDRESS, self._port), timeout=30) as plain,
            self._tls.wrap_socket(plain, server_hostname=self._server_name) as secured,
        ):
            connection = http.client.HTTPConnection(self._server_name, self._port)
            connection.sock = secured
            connection.request("GET", path, headers={"Authorization": f"Bearer {self._token}"})
            response = connection.getresponse()
            body = response.read().decode()
        assert response.status == 200, body
        return body

    def metrics(self):
        return Metrics(self._get("/metrics"))

    def value(self, name, **labels):
        """Waits for the series: a sidecar that has just started leaves out what it lacks."""
        (found,) = eventually(lambda: {self.metrics()(name, **labels)} - {None})
        return found

    def page(self):
        return self._get("/")

    def log(self):
        return self._daemon.kubectl("logs", "sidecar").stdout

    def doctor(self):
        flags = ["--config", "/etc/dranet-sidecar/config.yaml", "--listen", f":{PORT}"]
        flags += self._daemon.driver.doctor_flags
        return self._daemon.kubectl("exec", "sidecar", "--", "dranet-sidecar", "doctor", *flags)
