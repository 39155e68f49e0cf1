"""Every host passes the shipped contract suite."""

from guardrails.host.testing import ContractSuite
from support.drivers import all_drivers


class TestContract(ContractSuite):
    drivers = all_drivers()
