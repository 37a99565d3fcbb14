"""The conformance suite that every compiled domain must pass, ours included.

from blindtrial.testing import check_domain

def test_my_domain_conforms():
    check_domain("my-domain")
"""

from blindtrial._local.conformance import check_domain

__all__ = ["check_domain"]
