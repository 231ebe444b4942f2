import pytest
import trustme

import svmq
from tests.support.data import loans

SECRET = "a secret of at least thirty-two characters"


def test_mutual_tls_and_sealed_bodies_admit_only_a_client_that_has_everything(site, client, credit):
    client.models.export("credit", site.folder / "credit.json")
    site.client().models.import_file(site.folder / "credit.json")
    authority, ca, ours, theirs = (
        trustme.CA(),
        *(site.folder / f"{name}.pem" for name in ("ca", "server", "client")),
    )
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(ours)
    authority.issue_cert("portal.example").private_key_and_cert_chain_pem.write_to_path(theirs)
    api = site.start_api(tls_cert=ours, tls_client_ca=ca, payload_secret=SECRET)
    everything = {
        "url": api.url,
        "api_key": site.key(),
        "ca_cert": ca,
        "client_cert": theirs,
        "payload_secret": SECRET,
    }

    assert site.client(**everything).predict("credit", loans(3)) == client.predict("credit", loans(3))
    with pytest.raises(svmq.InputError, match="oops"):
        site.client(**everything).predict("credit", loans(1).assign(debt="oops"))
    for lacking, error in (
        ("ca_cert", svmq.UnreachableError),
        ("client_cert", svmq.UnreachableError),
        ("payload_secret", svmq.UsageError),
    ):
        with pytest.raises(error):
            site.client(**everything | {lacking: None}).predict("credit", loans(3))
