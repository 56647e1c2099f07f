import subprocess

from tests.support.processes import require


def self_signed(folder):
    """The paths of a certificate for 127.0.0.1, and of its key."""
    cert, key = str(folder / "cert.pem"), str(folder / "key.pem")
    command = [require("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1", "-subj", "/CN=test"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return cert, key
