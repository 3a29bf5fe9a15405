"""The control plane that node-vm.sh has started."""

from tests.support.cluster import Cluster
from tests.support.programs import sh


class ControlPlane(Cluster):
    def try_kubectl(self, *arguments):
        """For commands whose exit status is part of the answer."""
        return sh("kubectl", "--kubeconfig", self.kubeconfig, *arguments, check=False)
