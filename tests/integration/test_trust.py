"""Root loads no library that another user could have replaced. Needs no API server."""

import grp
import os
import pwd
import shutil
import subprocess

import pytest
from harness.build import BUILD, POLYDRA, TEST_LIBRARIES
from harness.program import clean_environment

pytestmark = pytest.mark.skipif(os.getuid() != 0, reason="needs root to give files away")

# Debian has both, each with a group of the same name and no members.
OWNER, STRANGER = pwd.getpwnam("games"), pwd.getpwnam("mail")
NOGROUP = grp.getgrnam("nogroup").gr_gid


@pytest.fixture
def library(root):
    (root / "vendor/backends").mkdir(parents=True)
    return root / shutil.copy(TEST_LIBRARIES / "odd.so", root / "vendor/backends")


def load(library, program=POLYDRA):
    """What the agent says, or None if it ran the library's code."""
    state = library.parents[2] / "state"
    directories = f"--backend-dir={library.parent}", f"--host-root={library.parent}"
    done = subprocess.run(
        [program, "devices", *directories, f"--state-dir={state}", "--config=/dev/null"],
        env=clean_environment({}),
        capture_output=True,
        text=True,
        timeout=30,
        check=False,
    )
    return None if library.with_suffix(".so.calls").exists() else done.stderr


def change(path, mode=None, user=-1, group=-1):
    os.chown(path, user, group)
    if mode:
        path.chmod(mode)


GIVEN_AWAY = "{0} belongs to the user mail, who can change it; run chown root {0}"
WRITABLE = "can write to the directory {0}; run chmod go-w {0}"


@pytest.mark.parametrize(
    ("part", "how", "cause"),
    [
        ("vendor/backends/odd.so", {"user": STRANGER.pw_uid}, GIVEN_AWAY),
        ("vendor/backends", {"user": STRANGER.pw_uid}, GIVEN_AWAY),
        ("vendor", {"user": STRANGER.pw_uid, "mode": 0o1555}, "{0} belongs to the user mail"),
        ("vendor/backends", {"mode": 0o775, "group": NOGROUP}, "the group nogroup " + WRITABLE),
        ("vendor/backends", {"mode": 0o775}, "the group root " + WRITABLE),
        ("vendor", {"mode": 0o777}, "anyone " + WRITABLE),
        ("vendor/backends", {"mode": 0o1777}, "anyone can write to the directory {0}; use a"),
    ],
    ids=["file", "directory", "parent", "group", "root's group", "open parent", "sticky"],
)
def test_each_step_of_the_path_is_checked(root, library, part, how, cause):
    change(root / part, **how)
    assert cause.format(root / part) in load(library)
    change(root / part, 0o755, 0, 0)
    assert load(library) is None


def test_a_sticky_directory_further_up_is_harmless(root, library):
    change(root / "vendor", 0o1777)
    assert load(library) is None


def test_every_link_on_the_way_is_followed(root, library):
    for name in ("hop", "real"):
        (root / name).mkdir()
    library.rename(root / "real/odd.so")
    library.symlink_to("../../hop/link/odd.so")
    (root / "hop/link").symlink_to(root / "real")
    for directory in (root / "hop", root / "real"):
        change(directory, 0o777)
        assert WRITABLE.format(directory) in load(library)
        change(directory, 0o755)

    change(root / "hop", 0o1777)
    os.lchown(root / "hop/link", STRANGER.pw_uid, -1)
    assert f"run chown -h root {root}/hop/link" in load(library)
    os.lchown(root / "hop/link", 0, -1)
    assert load(library) is None


def test_a_loop_of_links_is_named(library):
    library.unlink()
    library.symlink_to(library.name)
    assert "Too many levels of symbolic links" in load(library)


def test_the_libraries_that_a_backend_brings_are_checked(root, library):
    shutil.copy(TEST_LIBRARIES / "with_helper.so", library)
    helpers = library.parent / "helpers"
    helpers.mkdir()
    helper = root / shutil.copy(TEST_LIBRARIES / "libhelper.so", helpers)
    helper.chmod(0o644)

    change(helpers, 0o777)
    assert f"odd.so looks for its libraries in {helpers}, and anyone can write" in load(library)
    change(helpers, 0o755)
    change(helper, user=STRANGER.pw_uid)
    assert GIVEN_AWAY.format(helper) in load(library)
    change(helper, user=0)
    assert load(library) is None


def test_the_programs_owner_is_trusted_as_with_sudo_in_a_checkout(root, library):
    build = root / "checkout/build"
    for part in ("bin/polydra", "libexec/polydra/polydra-backend-host"):
        (build / part).parent.mkdir(parents=True)
        shutil.copy(BUILD / part, build / part)
    (build / "backends").mkdir()
    own = root / shutil.copy(library, build / "backends")
    # As a umask of 002 leaves them.
    for path in (build.parent, *build.parent.rglob("*")):
        change(path, 0o775 if path.is_dir() else None, OWNER.pw_uid, OWNER.pw_gid)

    assert "belongs to the user games" in load(own)
    assert load(own, build / "bin/polydra") is None
    change(library, user=STRANGER.pw_uid)
    assert GIVEN_AWAY.format(library) in load(library, build / "bin/polydra")
