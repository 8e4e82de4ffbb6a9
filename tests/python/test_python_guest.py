# SPDX-License-Identifier: Apache-2.0
"""citadel_ifc on a Citadel kernel. Python starts only once there, and forks for each scene."""

import json
from pathlib import Path

import every_call
import pytest
from nacl.signing import SigningKey

SIGNER = bytes(SigningKey(every_call.SEED).verify_key).hex()
POLICY = f"""
    INSERT INTO tags (name, kind) VALUES
        ('job/*', 'secrecy'), ('seal/*', 'integrity'), ('sticky', 'secrecy');
    INSERT INTO grants (who, tag, privilege) VALUES ('user:alice', 'job/*', 'create'),
        ('user:alice', 'seal/*', 'create'), ('key:{SIGNER}', 'job/*', 'add');
    INSERT INTO grants (who, tag, privilege, automatic)
    VALUES ('user:alice', 'sticky', 'add', TRUE);
    INSERT INTO releases (who, tag, destination) VALUES ('anyone', 'job/*', 'accept:8443'),
        ('anyone', 'job/*', 'connect:127.0.0.1:9000'), ('anyone', 'job/*', 'connect:[::1]:9001');
    -- So that a scene can say how it ended, whatever its label.
    INSERT INTO releases (who, tag, destination)
    SELECT 'anyone', name, 'directory:{every_call.REPORTS}' FROM tags WHERE kind = 'secrecy';
"""


@pytest.fixture(scope="module")
def outcomes(new_module_guest, library_env):
    guest = new_module_guest()
    guest.run(["mkdir", "-m", "777", every_call.REPORTS])
    guest.run("citadel apply -", input=POLICY)
    script = Path(every_call.__file__)
    return json.loads(guest.run(["python3", script], env=library_env, timeout=300).stdout)


@pytest.mark.parametrize("scene", every_call.SCENES)
def test_scene(outcomes, scene):
    assert outcomes[scene] == "passed", outcomes[scene]
