"""A throwaway certificate authority, as PEM files."""

import trustme


class Authority:
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self._folder, self._ca = folder, trustme.CA(key_type=trustme.KeyType.RSA)
        self.path = str(folder / "ca.pem")
        self._ca.cert_pem.write_to_path(self.path)

    def issue(self, name, host="127.0.0.1", **options):
        """The paths of a key and its certificate."""
        leaf = self._ca.issue_cert(host, key_type=trustme.KeyType.RSA, **options)
        key, certificate = (str(self._folder / f"{name}.{kind}") for kind in ("key", "pem"))
        leaf.private_key_pem.write_to_path(key)
        leaf.cert_chain_pems[0].write_to_path(certificate)
        return key, certificate

    def section(self, **more):
        key, certificate = self.issue("node")
        return {"key": key, "certificate": certificate, "trusted": self.path, **more}
